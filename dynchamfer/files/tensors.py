"""Tensors that `torch.save` wrote. No code in the file is run."""

import pickle
import zipfile
from pathlib import Path

from dynchamfer.core.inputs import as_array
from dynchamfer.files.arrays import as_rows, choose_key
from dynchamfer.files.content import check_claim
from dynchamfer.files.options import Options, Rows


def read_tensor(path: Path, options: Options) -> Rows:
    """The file holds a tensor, or a dict or a list of them."""
    import torch

    if not zipfile.is_zipfile(path):
        raise ValueError("it is damaged, or has the format of torch before 1.6: save it again")
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise ValueError(
            "it is damaged, or holds pickled objects, which are never loaded: save plain tensors"
        ) from None
    if isinstance(saved, list | tuple):
        saved = dict(enumerate(saved))
    if isinstance(saved, dict):
        found = {str(key): item for key, item in saved.items() if torch.is_tensor(item)}
        shapes = {key: tuple(tensor.shape) for key, tensor in found.items()}
        saved = found[choose_key(shapes, (), options.key)]
    if (
        not torch.is_tensor(saved)
        or saved.layout != torch.strided
        or saved.is_quantized
        or saved.is_nested
        or saved.is_meta
    ):
        raise ValueError("it holds no plain, dense tensor")
    check_claim(saved.numel(), saved.untyped_storage().nbytes() // saved.itemsize, "values")
    return as_rows(as_array(saved, "it"), options)
