"""Where each data set comes from, and how it becomes arrays."""

from collections.abc import Callable

from datasets import bunny, fashion_mnist, generated, kitti, shapenet, sift, text
from datasets.pair import Pair
from datasets.sources import Folders, readable

PAPER_SETS = ("text", "shapenet", "fashion-mnist", "sift")

LOADERS: dict[str, Callable[[Folders], Pair]] = {
    "text": text.load,
    "shapenet": shapenet.load,
    "fashion-mnist": fashion_mnist.load,
    "sift": sift.load,
    "kitti": kitti.load,
    "bunny": bunny.load,
    "generated": lambda folders: generated.load(),
    "clusters": lambda folders: generated.load_clusters(),
}


def load(name: str, folders: Folders) -> Pair:
    """Raises `Unavailable`, with the way to get the data, if it is missing or unreadable."""
    with readable():
        return LOADERS[name](folders)
