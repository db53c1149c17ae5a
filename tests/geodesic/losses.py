from functools import partial

import torch

import geodesic
from geodesic.batches import as_tensor


def normals(x, y, **options):
    """With normals that depend on the points, so that the points get a gradient."""
    x, y = (as_tensor(each, "points") for each in (x, y))
    directions = (each.nan_to_num(0, 0, 0) - 0.4 for each in (x, y))
    return geodesic.normals_loss(x, y, *directions, **options)


LOSSES = {
    "geocd": geodesic.geocd_loss,
    "anchored": geodesic.anchored_geocd_loss,
    "chamfer": geodesic.chamfer_loss,
    "unsquared": partial(geodesic.chamfer_loss, metric="euclidean"),
    "dcd": partial(geodesic.dcd_loss, alpha=10.0),
    "hypercd": geodesic.hypercd_loss,
    "normals": normals,
}


def clouds(size=50, dtype=torch.float32):
    return torch.rand(2, 2, size, 3, dtype=dtype, generator=torch.manual_seed(0)).unbind()
