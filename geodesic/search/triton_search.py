"""Brute-force neighbours on CUDA: tiles of costs against a running top k, all in registers."""

from contextlib import nullcontext

import torch
import triton
import triton.language as tl
from torch import Tensor

MOST_NEIGHBOURS = 64
QUERIES, TARGETS = 32, 64
# A fused multiply-add would round otherwise than the other back ends, and so break other ties.
LAUNCH_OPTIONS = {"num_warps": 4, "enable_fp_fusion": False}


@triton.jit(do_not_specialize=["n", "m", "dim", "k"])
def k_nearest_kernel(
    queries: tl.tensor,
    queries_present: tl.tensor,
    targets: tl.tensor,
    targets_present: tl.tensor,
    nearest: tl.tensor,
    lowest: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    dim: tl.tensor,
    k: tl.tensor,
    L1: tl.constexpr,
    OWN: tl.constexpr,
    RANKS: tl.constexpr,
    QUERIES: tl.constexpr,
    TARGETS: tl.constexpr,
) -> None:
    """Points are laid out as (B, D, N). RANKS is a power of two, and at least k."""
    blocks = tl.cdiv(n, QUERIES)
    cloud = (tl.program_id(0) // blocks).to(tl.int64)
    rows = tl.program_id(0) % blocks * QUERIES + tl.arange(0, QUERIES)
    asking = tl.load(queries_present + cloud * n + rows, mask=rows < n, other=0) != 0
    dtype = queries.dtype.element_ty
    infinity = float("inf")

    # The ranks are unordered. An open one is infinite with an index below 0; a spare one is -1.
    ranks = tl.arange(0, RANKS)[None, :] + tl.zeros((QUERIES, RANKS), tl.int32)
    best = tl.where((ranks < k) & asking[:, None], infinity, -1.0).to(dtype)
    holders = -1 - ranks
    for start in range(0, m, TARGETS):
        columns = start + tl.arange(0, TARGETS)
        costs = tl.zeros((QUERIES, TARGETS), dtype)
        for axis in range(dim):
            own = tl.load(queries + (cloud * dim + axis) * n + rows, mask=rows < n, other=0)
            other = tl.load(targets + (cloud * dim + axis) * m + columns, mask=columns < m, other=0)
            apart = own[:, None] - other[None, :]
            costs += tl.abs(apart) if L1 else apart * apart
        present = tl.load(targets_present + cloud * m + columns, mask=columns < m, other=0) != 0
        usable = present[None, :] & (costs < infinity)
        if OWN:
            usable &= rows[:, None] != columns[None, :]
        costs = tl.where(usable, costs, infinity)

        least, worst = tl.min(costs, axis=1), tl.max(best, axis=1)
        while tl.max((least < worst).to(tl.int32), axis=0) > 0:
            # Targets come in order, so on a tie the holder stays and the latest holder goes.
            column = tl.min(tl.where(costs == least[:, None], columns[None, :], m), axis=1)
            leaver = tl.max(tl.where(best == worst[:, None], holders, -1 - RANKS), axis=1)
            replaced = (holders == leaver[:, None]) & (least < worst)[:, None]
            best = tl.where(replaced, least[:, None], best)
            holders = tl.where(replaced, column[:, None], holders)
            costs = tl.where(columns[None, :] == column[:, None], infinity, costs)
            least, worst = tl.min(costs, axis=1), tl.max(best, axis=1)

    best = tl.where(holders < 0, infinity, best)
    filler = rows if OWN else rows * 0
    for rank in range(k):
        cost = tl.min(best, axis=1)
        holder = tl.min(tl.where(best == cost[:, None], holders, m), axis=1)
        place = (cloud * n + rows) * k + rank
        tl.store(nearest + place, tl.where(cost < infinity, holder, filler), mask=rows < n)
        tl.store(lowest + place, cost, mask=rows < n)
        best = tl.where(holders == holder[:, None], infinity, best)


def k_nearest(
    queries: Tensor,
    queries_present: Tensor,
    targets: Tensor,
    targets_present: Tensor,
    k: int,
    l1: bool,
    own: bool,
) -> tuple[Tensor, Tensor]:
    """As `chunked.k_nearest`, for k up to MOST_NEIGHBOURS."""
    batch, size, dim = queries.shape
    nearest = queries.new_empty((batch, size, k), dtype=torch.int32)
    lowest = queries.new_empty((batch, size, k))
    ends = (queries, queries_present), (targets, targets_present)
    inputs = [
        each.contiguous()
        for points, present in ends
        for each in (points.mT, present.view(torch.uint8))
    ]
    # Triton launches on the current device, whatever its arguments are on.
    with torch.cuda.device(queries.device) if queries.is_cuda else nullcontext():
        k_nearest_kernel[(batch * triton.cdiv(size, QUERIES),)](
            *inputs,
            *(nearest, lowest, size, targets.shape[1], dim, k),
            *(l1, own, triton.next_power_of_2(k), QUERIES, TARGETS),
            **LAUNCH_OPTIONS,
        )
    return nearest, lowest
