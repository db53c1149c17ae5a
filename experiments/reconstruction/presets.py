"""What is trained, with which losses, and for how long."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import Tensor, nn

from experiments.reconstruction.networks import ptv3
from experiments.reconstruction.networks.autoencoder import Autoencoder
from geodesic import anchored_geocd_loss, chamfer_loss, dcd_loss, geocd_loss, hypercd_loss

BATCH = 8


class Network(NamedTuple):
    make: Callable[[int], nn.Module]  # Of the number of points.
    learning_rate: float
    released_rate: float  # At which the authors' code fine-tunes. Their paper keeps the rate.


NETWORKS = {
    "AE": Network(Autoencoder, 5e-4, 1e-4),
    "PTv3": Network(partial(ptv3.PTv3Autoencoder, size=ptv3.PAPER), 1e-4, 5e-5),
    # With the paper's 1e-4, so few epochs would leave it far from trained.
    "PTv3-small": Network(partial(ptv3.PTv3Autoencoder, size=ptv3.SMALL), 5e-4, 1e-4),
}

LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "CD": chamfer_loss,
    "unsquared CD": partial(chamfer_loss, metric="euclidean"),
    "GeoCD": geocd_loss,
    "GeoCD as released": partial(geocd_loss, hops=1, fill=1e6, scale=1.0, undirected=True),
    "GeoCD k=3": partial(geocd_loss, k=3),
    "GeoCD k=10": partial(geocd_loss, k=10),
    # These two have the best options of those tried on ShapeNetPart's validation split.
    "DCD": partial(dcd_loss, alpha=50.0, power=0.5),
    "HyperCD": partial(hypercd_loss, alpha=100.0),
    "anchor alone": partial(anchored_geocd_loss, weight=0.0),
    "anchored GeoCD": anchored_geocd_loss,
    "anchored GeoCD, 1 hop": partial(anchored_geocd_loss, hops=1),
    "anchored GeoCD, 3 hops": partial(anchored_geocd_loss, hops=3),
    "anchored GeoCD, 4 hops": partial(anchored_geocd_loss, hops=4),
}

FROM_SCRATCH = (
    *("CD", "unsquared CD", "DCD", "HyperCD", "anchor alone", "anchored GeoCD, 1 hop"),
    *("anchored GeoCD", "anchored GeoCD, 3 hops", "anchored GeoCD, 4 hops"),
)


class Preset(NamedTuple):
    points: int
    epochs: dict[str, int]  # Of pre-training, by network.
    most_shapes: int | None = None  # In each split.
    most_batches: int = 10**9  # Of pre-training.
    scale: str = "box"
    seeds: int = 3  # Of fine-tuning.

    def epochs_for(self, network: str, shapes: int) -> int:
        return max(min(self.epochs[network], self.most_batches * BATCH // shapes), 1)


PRESETS = {
    "quick": Preset(256, {"AE": 10, "PTv3-small": 5}, 240),
    # The small PTv3 takes about 40 minutes on one core for so many batches.
    "cpu": Preset(2048, {"AE": 40, "PTv3-small": 100}, most_batches=21_000),
    "paper": Preset(2048, {"AE": 100, "PTv3": 100}, scale="sphere", seeds=5),
}
