import os

import pytest
import torch

from geodesic.runtime import backends
from tests.geodesic.losses import LOSSES

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


@pytest.fixture(autouse=INTERPRETED)
def interpreter():
    from benchmarks.gpu_builds import quick_interpreter

    with quick_interpreter():
        yield


@pytest.fixture(params=LOSSES)
def loss(request):
    return LOSSES[request.param]


@pytest.fixture
def use_backend(monkeypatch):
    return lambda name: monkeypatch.setattr(backends, "_of_device", lambda device: name)


def _choose(name, use_backend):
    if name == backends.TENSORS or (name == backends.TRITON and INTERPRETED):
        use_backend(name)
    elif name == backends.TRITON:
        if not torch.cuda.is_available():
            pytest.skip("needs a GPU, or TRITON_INTERPRET=1")
        assert backends.backend(torch.device("cuda", 0)) == backends.TRITON
        return "cuda"
    return "cpu"


@pytest.fixture(params=[backends.NUMBA, backends.TENSORS, backends.TRITON])
def device(request, use_backend):
    """Runs a test on each back end. "tensors" takes CPU tensors down the path of other devices."""
    return _choose(request.param, use_backend)


@pytest.fixture(params=[backends.TENSORS, backends.TRITON])
def other_device(request, use_backend):
    """The back ends that cannot raise for a bad value."""
    return _choose(request.param, use_backend)
