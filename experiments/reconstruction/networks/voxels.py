"""The occupied grid cells of a batch: their neighbours, patches, and the next coarser grid."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor

from experiments.reconstruction.networks import curves

_MARGIN = 4  # Keeps a kernel's reach from wrapping into another row or cloud.
_SIDE = 2**curves.DEPTH + _MARGIN


class Taps(NamedTuple):
    """Pairs of occupied cells, grouped by the offset from `targets` to `sources`."""

    sources: Tensor
    targets: Tensor
    counts: list[int]


class Patches(NamedTuple):
    members: Tensor  # [patch, place]: a voxel
    filled: Tensor | None  # [patch, place]; None if every patch is full.
    places: Tensor  # By voxel: its flat index in `members`.


def _keys(clouds: Tensor, cells: Tensor) -> Tensor:
    return ((clouds * _SIDE + cells[:, 0]) * _SIDE + cells[:, 1]) * _SIDE + cells[:, 2]


def _distinct(clouds: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
    """One row for each distinct cell, in order of key, and each row's place among those."""
    keys, parents = _keys(clouds, cells).unique(return_inverse=True)
    rows = torch.arange(len(cells), device=cells.device)
    return torch.empty_like(keys).scatter_(0, parents, rows), parents


class Voxels:
    """Sorted by cloud, and then by x, y and z."""

    def __init__(self, clouds: Tensor, cells: Tensor, codes: Tensor) -> None:
        self.clouds, self.cells, self.codes = clouds, cells, codes
        self._taps: dict[int, Taps] = {}
        self._patches: dict[tuple[int, int], Patches] = {}

    def __len__(self) -> int:
        return len(self.cells)

    def coarser(self) -> tuple[Voxels, Tensor]:
        """The grid of twice the cell size, and each voxel's parent in it."""
        rows, parents = _distinct(self.clouds, self.cells >> 1)
        return Voxels(self.clouds[rows], self.cells[rows] >> 1, self.codes[:, rows] >> 3), parents

    def taps(self, width: int) -> Taps:
        """For a cubic kernel of odd width, with offsets in the order of a dense kernel's."""
        if width not in self._taps:
            keys, reach = _keys(self.clouds, self.cells), range(-(width // 2), width // 2 + 1)
            # The offsets after the centre mirror those before it.
            before = keys.new_tensor(list(itertools.product(reach, repeat=3))[: width**3 // 2])
            wanted = keys + _keys(keys.new_zeros(1), before)[:, None]
            found = torch.searchsorted(keys, wanted)
            hits = keys[found] == wanted
            offsets, targets = hits.nonzero(as_tuple=True)
            sources, counts = found[offsets, targets], hits.sum(dim=1).tolist()
            everyone = torch.arange(len(keys), device=keys.device)
            self._taps[width] = Taps(
                torch.cat([sources, everyone, targets.flip(0)]),
                torch.cat([targets, everyone, sources.flip(0)]),
                [*counts, len(keys), *counts[::-1]],
            )
        return self._taps[width]

    def patches(self, curve: int, size: int) -> Patches:
        """Runs of `size` voxels along a curve. A cloud's last run borrows from the one before."""
        if (curve, size) not in self._patches:
            self._patches[curve, size] = self._cut(curve, size)
        return self._patches[curve, size]

    def _cut(self, curve: int, size: int) -> Patches:
        order = (self.clouds << (3 * curves.DEPTH) | self.codes[curve]).argsort()
        counts = self.clouds.bincount().tolist()
        size, runs, first = min(size, max(counts)), [], 0
        for count in counts:
            for start in range(0, count, size):
                runs.append(
                    (first + min(start, max(count - size, 0)), first + start, first + count)
                )
            first += count
        starts, owned_from, stops = order.new_tensor(runs).T[..., None]
        positions = starts + torch.arange(size, device=order.device)
        filled, members = positions < stops, order[positions.minimum(stops - 1)]
        places = torch.empty_like(order)
        places[order] = (filled & (positions >= owned_from)).flatten().nonzero()[:, 0]
        return Patches(members, None if min(counts) >= size else filled, places)


def voxelise(points: Tensor, cell_size: float) -> tuple[Voxels, Tensor]:
    """The voxels of (B, N, 3) points, and the mean of the points in each."""
    cells = ((points - points.amin(dim=1, keepdim=True)) / cell_size).detach().flatten(0, 1)
    if not cells.max() < 2**curves.DEPTH:
        raise ValueError(f"a cloud must be finite, and span under {2**curves.DEPTH * cell_size:g}")
    clouds = torch.arange(len(points), device=points.device).repeat_interleave(points.shape[1])
    cells = cells.long()
    rows, parents = _distinct(clouds, cells)
    sums = points.new_zeros(len(rows), 3).index_add(0, parents, points.flatten(0, 1))
    voxels = Voxels(clouds[rows], cells[rows], curves.all_codes(cells[rows]))
    return voxels, sums / parents.bincount()[:, None]


def pool_max(features: Tensor, parents: Tensor, count: int) -> Tensor:
    index, room = parents[:, None].expand_as(features), (count, features.shape[1])
    return features.new_full(room, -torch.inf).scatter_reduce(0, index, features, "amax")
