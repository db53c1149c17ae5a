"""Where each data set comes from, and how it becomes arrays."""

from collections.abc import Callable

from datasets import bunny, fashion_mnist, generated, kitti, shapenet, sift, text
from datasets.pair import Pair
from datasets.sources import Folders, Unavailable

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
    try:
        return LOADERS[name](folders)
    except (OSError, EOFError, KeyError, ValueError) as error:
        raise Unavailable(f"its files could not be read: {error}") from error
