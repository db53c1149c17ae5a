"""Pairs built to break an interval: most of the sum sits where draws seldom look."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dynchamfer.core.inputs import Floats

Clouds = tuple[Floats, Floats]
SIZE = 3_000


def _on_sphere(size: int, dim: int, rng: Generator) -> Floats:
    points = rng.standard_normal((size, dim))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def noisy_copy(rng: Generator) -> Clouds:
    """Embeddings computed again, with five replaced."""
    b = _on_sphere(SIZE, 64, rng)
    a = b + 1e-3 * rng.standard_normal(b.shape)
    a[:5] = _on_sphere(5, 64, rng)
    return a, b


def hidden_share(rng: Generator) -> Clouds:
    """One point in a hundred holds all of the sum, and 200 draws often miss them all."""
    a = _on_sphere(SIZE, 64, rng)
    return a, a[SIZE // 100 :] + 1e-9


def rare_matches(rng: Generator) -> Clouds:
    """The reverse: draws that miss the few near points overstate the sum."""
    a = _on_sphere(SIZE, 64, rng)
    return a, np.vstack([np.zeros(64), a[: SIZE // 100] + 1e-9])


def moved_scan(rng: Generator) -> Clouds:
    """A 3-d copy in map coordinates, with a few points moved."""
    b = 1e7 + rng.random((SIZE, 3))
    a = b + 1e-6 * rng.standard_normal(b.shape)
    a[:10] += 0.05
    return a, b


def mixed_scales(rng: Generator) -> Clouds:
    a, b = rng.standard_normal((2, SIZE, 3)) * 10 ** rng.uniform(-9, 9, (2, SIZE, 1))
    return a, b


def heavy_tails(rng: Generator) -> Clouds:
    return rng.standard_cauchy((SIZE, 24)), rng.standard_cauchy((200, 24))


def repeated_rows(rng: Generator) -> Clouds:
    """Words by Zipf's law, of which the common ones coincide."""
    words = rng.standard_normal((SIZE, 32))
    a, b = (words[rng.zipf(1.2, size) % SIZE] for size in (SIZE, 300))
    return a, b


def unanchored_cluster(rng: Generator) -> Clouds:
    """Too few far points to earn an anchor, and too many to measure outright."""
    a, b = rng.standard_normal((2, SIZE, 32))
    a[:40] += 100
    return a, b[:200]


def one_small_change(rng: Generator) -> Clouds:
    """One coordinate of one point, which projections dilute."""
    b = rng.random((SIZE, 100))
    a = b + 1e-7
    a[7, 3] += 0.5
    return a, b


def comb(rng: Generator) -> Clouds:
    """Near and far points alternate at the strata's own spacing, which misleads a forecast."""
    a = np.arange(SIZE, dtype=float)[:, None]
    return a, a[np.arange(SIZE) // 15 % 2 == 0] + 1e-3


CASES: dict[str, Callable[[Generator], Clouds]] = {
    case.__name__.replace("_", " "): case
    for case in (
        noisy_copy,
        hidden_share,
        rare_matches,
        moved_scan,
        mixed_scales,
        heavy_tails,
        repeated_rows,
        unanchored_cluster,
        one_small_change,
        comb,
    )
}
