"""Space-filling curves over a grid of 2**DEPTH cells a side.

On each curve, a cell's code shifted right by 3 is the code of the cell twice as large around it.
"""

import torch
from torch import Tensor

DEPTH = 10


def z_order(cells: Tensor) -> Tensor:
    """Interleave the bits of (V, 3) cells, with x the highest."""
    spread = torch.zeros_like(cells)
    for bit in range(DEPTH):
        spread |= ((cells >> bit) & 1) << (3 * bit)
    return spread[:, 0] << 2 | spread[:, 1] << 1 | spread[:, 2]


def hilbert(cells: Tensor) -> Tensor:
    """Skilling's method: turn and mirror each octant's lower bits, then decode a Gray code."""
    axes = list(cells.T.contiguous())
    for bit in range(DEPTH - 1, 0, -1):
        lower = (1 << bit) - 1
        for axis in range(3):
            upper_half = -((axes[axis] >> bit) & 1)
            swapped = (axes[0] ^ axes[axis]) & lower & ~upper_half
            axes[0] = axes[0] ^ (swapped | (lower & upper_half))
            axes[axis] = axes[axis] ^ swapped
    codes = z_order(torch.stack(axes, dim=1))
    for shift in (1, 2, 4, 8, 16):
        codes ^= codes >> shift
    return codes


def all_codes(cells: Tensor) -> Tensor:
    """(4, V): z-order and Hilbert order, each also transposed, with x and y swapped."""
    both = torch.cat([cells, cells[:, [1, 0, 2]]])
    return torch.cat([z_order(both), hilbert(both)]).view(4, -1)
