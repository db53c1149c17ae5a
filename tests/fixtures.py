"""Inputs with known answers, and brute force."""

import numpy as np
from scipy.spatial.distance import cdist

from dynchamfer import ExactChamfer

METRICS = ("euclidean", "sqeuclidean", "cityblock")

# The nearest distances are 0 and 1 from A, and 0, 5 and 2 from B.
FIXTURE_A = [(0, 0, 0), (1, 0, 0)]
FIXTURE_B = [(0, 0, 0), (1, 3, 4), (-2, 0, 0)]
CONVENTION_VALUES = {
    "pytorch3d": 61 / 6,
    "kaolin": 61 / 6,
    "chamferdist": 1,
    "pcu": 17 / 6,
    "open3d": 17 / 6,
    "pdal": 30,
    "cd-l1": 17 / 12,
}


def nearest_distances(a, b, metric="euclidean"):
    return cdist(np.asarray(a, float), np.asarray(b, float), metric).min(axis=1)


def brute_force(a, b, metric="euclidean", symmetric=False, reduction="sum"):
    pairs = [(a, b), (b, a)][: 1 + symmetric]
    return sum(getattr(np, reduction)(nearest_distances(*pair, metric)) for pair in pairs)


def filled(kind, a, b, **options):
    tracker = kind(np.shape(a)[1], **options)
    tracker.insert_a(a)
    tracker.insert_b(b)
    return tracker


def value_of(tracker):
    """An estimate with a sample for every point is exact."""
    return tracker.value() if isinstance(tracker, ExactChamfer) else tracker.estimate(10**9).value


def true_value(tracker, **options):
    return brute_force(tracker.points(tracker.ids_a), tracker.points(tracker.ids_b), **options)
