"""Which points GeoCD's gradient reaches, and where it sends them."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from datasets.shapes import Shapes
from experiments.reconstruction.presets import BATCH
from geodesic import geocd_loss
from geodesic.batches import Clouds
from geodesic.distances import at_heads, box_sides, nearest_distances
from geodesic.options import Measure
from geodesic.reductions import Summing
from geodesic.search.ops import knn_graph

# Of the distance to the other cloud, in percent of the target's diagonal. F1 counts up to 1.
BAND_STARTS = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
TOWARD = ("toward_nearest", "toward_neighbours", "toward_own")
_K = 5


def _by_point(x: Tensor, y: Tensor) -> pd.DataFrame:
    points, n = torch.cat([x, y], dim=1).requires_grad_(), x.shape[1]
    sides = box_sides(y)
    # The paper's unit box. As a constant, it gives the target's outermost points no gradient.
    unit = points / sides.amax(dim=1)[:, None, None]
    (pulls,) = torch.autograd.grad(-geocd_loss(unit[:, :n], unit[:, n:], k=_K, scale=1.0), points)
    points = points.detach()
    clouds = Clouds(x, None), Clouds(y, None)
    squares, nearest = nearest_distances(*clouds, Measure("sqeuclidean"), Summing())
    within = Measure("euclidean", symmetric=False, own=True)
    gaps = torch.cat([nearest_distances(each, each, within, Summing())[0] for each in clouds], 1)
    neighbours, _ = knn_graph(*clouds, x.new_ones(len(x)), _K)
    to_nearest, edges = (
        normalize(at_heads(points, heads) - points[:, :, None], dim=3)
        for heads in (nearest, neighbours)
    )
    predicted = (torch.arange(points.shape[1]) < n).expand_as(squares)
    own = (neighbours < n) == predicted[..., None]
    ways = to_nearest[:, :, 0], edges.sum(dim=2), (edges * own[..., None]).sum(dim=2)
    percent = sides.norm(dim=1, keepdim=True) / 100
    columns = {
        "predicted": predicted,
        "distance": squares.sqrt() / percent,
        "spacing": gaps / percent,
        "cd_e3": 1e3 * squares,
        "unpulled": (pulls == 0).all(dim=2),
    }
    for name, way in zip(TOWARD, ways, strict=True):
        cosines = cosine_similarity(normalize(pulls, dim=2, eps=1e-30), way, dim=2)
        columns[name] = cosines.masked_fill(columns["unpulled"], torch.nan)
    return pd.DataFrame({name: values.flatten().numpy() for name, values in columns.items()})


def pulls(predictions: Shapes, targets: Shapes) -> pd.DataFrame:
    """A row for each cloud and band of distance from the other.

    `share` and `unpulled` are the percentages of the cloud's points that lie in the band, and that
    also get no gradient. `cd_e3` and `unpulled_cd_e3` are those points' parts of CD. `toward_*` is
    the mean cosine, among the rest, between the pull and the way to the nearest point of the other
    cloud, to the graph's neighbours, or to those of them that are in the point's own cloud.
    `spacing` is the mean distance to the next point of that cloud, in the unit of `distance`.
    """
    batches = (torch.from_numpy(shapes).split(BATCH) for shapes in (predictions, targets))
    table = pd.concat([_by_point(x, y) for x, y in zip(*batches, strict=True)])
    table = table.assign(
        cloud=np.where(table["predicted"], "prediction", "target"),
        band_start=BAND_STARTS[np.digitize(table["distance"], BAND_STARTS) - 1],
        share=100.0,
        unpulled=100.0 * table["unpulled"],
        unpulled_cd_e3=table["cd_e3"] * table["unpulled"],
    )
    bands = table.groupby(["cloud", "band_start"])
    parts = bands[["share", "unpulled", "cd_e3", "unpulled_cd_e3"]].sum()
    parts = parts.div(table.groupby("cloud").size(), axis=0, level="cloud")
    return parts.join(bands[["distance", "spacing", *TOWARD]].mean()).reset_index()
