import pytest
import torch

from geodesic.search import ops


@pytest.fixture(params=["numba", "chunked", "cuda"])
def device(request, monkeypatch):
    """Runs a test on each back end. "chunked" takes CPU tensors down the path of other devices."""
    if request.param == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")
        return "cuda"
    if request.param == "chunked":
        monkeypatch.setattr(ops, "uses_numba", lambda device: False)
    return "cpu"
