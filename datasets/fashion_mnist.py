"""Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017). A is the training images and B the test ones."""

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from datasets.pair import Pair, sha256
from datasets.sources import Folders, download, find

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
_FILES = {
    "train-images-idx3-ubyte": "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
    "t10k-images-idx3-ubyte": "md5:bef4ecab320f06d8554ea6380940ec79",
}
# Of the pixels, since Debian recompresses the files and plain MNIST has the same file names.
_PIXEL_HASHES = ["2e487a6c89124f78", "c867c93ff9536059"]
_IDX_IMAGES = 2051
_ADVICE = (
    "Install Debian's dataset-fashion-mnist, or put train-images-idx3-ubyte.gz and "
    "t10k-images-idx3-ubyte.gz in the DATA folder."
)


def _read_idx(path: Path) -> NDArray[np.uint8]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    magic, count, height, width = np.frombuffer(content, ">i4", 4).tolist()
    if magic != _IDX_IMAGES:
        raise ValueError(f"{path} is not an IDX file of images")
    return np.frombuffer(content, np.uint8, offset=16).reshape(count, height * width)


def load(folders: Folders) -> Pair:
    images = []
    for name, checksum in _FILES.items():
        path = find(folders, name) or find((*folders, DEBIAN_FOLDER), f"{name}.gz")
        images.append(_read_idx(path or Path(download(f"{_URL}{name}.gz", checksum, _ADVICE))))
    genuine = [sha256(pixels)[:16] for pixels in images] == _PIXEL_HASHES
    label = "Fashion-MNIST" if genuine else "Fashion-MNIST (stand-in)"
    return Pair(label, images[0].astype(np.float32), images[1].astype(np.float32))
