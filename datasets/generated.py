"""Shapes and clusters that need no files."""

import numpy as np

from datasets.pair import Pair
from dynchamfer.core.inputs import Points


def torus(size: int, rng: np.random.Generator, thickness: float = 0.35) -> Points:
    around, through = rng.uniform(0, 2 * np.pi, (2, size))
    radius = 1 + thickness * np.cos(through)
    coordinates = radius * np.cos(around), radius * np.sin(around), thickness * np.sin(through)
    return np.stack(coordinates, axis=1).astype(np.float32)


def sphere(size: int, rng: np.random.Generator) -> Points:
    points = rng.standard_normal((size, 3), np.float32)
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def box(size: int, rng: np.random.Generator) -> Points:
    points = rng.uniform(-1, 1, (size, 3))
    points[np.arange(size), rng.integers(3, size=size)] = rng.choice([-1, 1], size)
    return points.astype(np.float32)


def random_shape(size: int, rng: np.random.Generator) -> Points:
    """A torus, a sphere or a box, stretched along its axes."""
    surface = (torus, sphere, box)[rng.integers(3)](size, rng)
    return surface * rng.uniform(0.3, 1, 3).astype(np.float32)


def folded_sheet(size: int, rng: np.random.Generator, gap: float = 0.08) -> Points:
    """A strip of width 0.3, bent so that two flat arms of length 1 lie `gap` apart."""
    bend = np.pi * gap / 2
    along = rng.uniform(-1 - bend / 2, 1 + bend / 2, size)
    angle = np.clip(along, -bend / 2, bend / 2) / (gap / 2)
    x = np.maximum(np.abs(along) - bend / 2, 0) - gap / 2 * np.cos(angle)
    return np.stack([x, rng.uniform(0, 0.3, size), gap / 2 * np.sin(angle)], axis=1)


def slats(size: int, rng: np.random.Generator, gap: float = 0.08) -> Points:
    """A chair's back: eight flat slats of length 1 along y, as wide as the gaps between them."""
    x = gap * (2 * rng.integers(8, size=size) + rng.random(size))
    return np.stack([x, rng.random(size), np.zeros(size)], axis=1)


def clusters(size: int, dim: int, rng: np.random.Generator, count: int = 20) -> Points:
    """Gaussian clusters of different widths, in random order."""
    centres, widths = rng.standard_normal((count, dim)), rng.uniform(0.05, 0.5, (count, 1))
    which = rng.integers(count, size=size)
    noise = rng.standard_normal((size, dim), np.float32)
    return (centres[which] + widths[which] * noise).astype(np.float32)


def load() -> Pair:
    rng = np.random.default_rng(0)
    return Pair("Torus and sphere (generated)", torus(20_000, rng), sphere(3_000, rng))


def load_clusters() -> Pair:
    """64 dimensions, of which any leading few are clusters too."""
    points = clusters(120_000, 64, np.random.default_rng(0))
    return Pair("Clusters (generated)", points[0::2], points[1::2])
