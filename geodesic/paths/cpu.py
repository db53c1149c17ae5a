"""GeoCD's paths, softmin and gradient in one pass on the CPU, with no list of paths in memory.

Each point runs Bellman-Ford over what it reaches. Among equal paths the one with fewer hops wins,
and then the one whose last relay is lower.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.compiled.threads import run_each, thread_count
from dynchamfer.inputs import Floats, Ids, Points, Slots
from dynchamfer.search.k_nearest import Found
from geodesic.batches import Clouds
from geodesic.options import Settings
from geodesic.reductions import Summing
from geodesic.runtime.arrays import as_arrays, each_pair
from geodesic.search.cpu import graph_of

# Step 0 takes the writes of a way that gains nothing, and step 1 stands for the source.
_WASTE, _SOURCE = 0, 1
_POINT, _WAY, _PREVIOUS = 0, 1, 2  # Rows of `steps`.
_LENGTH, _PULL = 0, 1  # Rows of `amounts`.
_SOURCE_SECONDS, _SOURCES_WORTH_A_PIECE = 200e-9, 8192


class _Ways(NamedTuple):
    """The ways out of point i are the entries from `starts[i]` to `starts[i + 1]`."""

    starts: Slots
    heads: Slots
    lengths: Floats


class _Scratch(NamedTuple):
    best: Floats  # By point; `fill` between sources.
    last_step: Slots  # By point; _WASTE between sources.
    steps: Slots  # Each is a path: the path of an earlier step, and one more edge.
    amounts: Floats
    ends: Slots  # The steps that are shortest paths to one cloud.
    offers: Ids  # step << 32 | way


# The next three use arithmetic where a branch would often be mispredicted.
@inline
def _list_offers(ways: _Ways, scratch: _Scratch, first: int, stop: int, low: int, high: int) -> int:
    """Count and list the ways from a range of steps that shorten the path to a range of points."""
    count = 0
    for step in range(uint64(first), uint64(stop)):
        relay, so_far = uint32(scratch.steps[_POINT, step]), scratch.amounts[_LENGTH, step]
        for way in range(uint64(ways.starts[relay]), uint64(ways.starts[relay + uint32(1)])):
            point, scratch.offers[uint64(count)] = ways.heads[way], int64(step) << 32 | int64(way)
            wanted = uint64(point - low) < uint64(high - low)
            count += wanted & (so_far + ways.lengths[way] < scratch.best[uint32(point)])
    return count


@inline
def _take_offers(ways: _Ways, scratch: _Scratch, count: int, stop: int) -> int:
    """Add a step from `stop` on for each point's best offer, and give the steps then used."""
    steps, used = scratch.steps, stop
    for offer in scratch.offers[:count]:
        step, way = uint32(offer >> 32), uint32(offer)
        point, length = uint32(ways.heads[way]), scratch.amounts[_LENGTH, step] + ways.lengths[way]
        known, own = scratch.best[point], int64(scratch.last_step[point])
        better, fresh = int64(length < known), int64(own < stop)
        if length == known:
            rival = steps[_POINT, steps[_PREVIOUS, own]]
            better = int64(steps[_POINT, step] < rival)
        own, used = own + fresh * (used - own), used + fresh
        scratch.best[point], scratch.last_step[point] = min(length, known), own
        entry = uint64(own * better)
        steps[_POINT, entry], steps[_WAY, entry], steps[_PREVIOUS, entry] = point, way, step
        scratch.amounts[_LENGTH, entry] = length
    return used


@inline
def _list_ends(scratch: _Scratch, used: int, split: int, of_y: bool) -> tuple[int, float]:
    """How many points of one cloud are reached, and the shortest path to any."""
    count, least = 0, np.inf
    for step in range(uint64(_SOURCE), uint64(used)):
        point, scratch.ends[uint64(count)] = uint32(scratch.steps[_POINT, step]), step
        count += ((point >= split) == of_y) & (scratch.last_step[point] == int64(step))
    for step in scratch.ends[:count]:
        least = min(least, scratch.amounts[_LENGTH, uint32(step)])
    return count, least


@inline
def _explore(ways: _Ways, settings: Settings, scratch: _Scratch, source: int, split: int) -> int:
    """Gives the steps used, or -1 if a further hop might not fit."""
    scratch.steps[_POINT, _SOURCE], scratch.last_step[source] = source, _SOURCE
    scratch.best[source] = scratch.amounts[_LENGTH, _SOURCE] = 0.0
    first, used = _SOURCE, _SOURCE + 1
    for hop in range(settings.hops):
        if used + len(scratch.best) > len(scratch.ends):
            return -1
        low, high = 0, len(scratch.best)
        if hop + 1 == settings.hops and not settings.repulsion:  # Only the other cloud counts.
            low, high = (split, high) if source < split else (0, split)
        offers = _list_offers(ways, scratch, first, used, low, high)
        first, used = used, _take_offers(ways, scratch, offers, used)
        may_mask = hop == 0 and settings.mask >= 0
        if first == used or (
            may_mask and _list_ends(scratch, used, split, source < split)[1] <= settings.mask
        ):
            break
    return used


@inline
def _softmin(
    settings: Settings, scratch: _Scratch, count: int, least: float, rest: int, weight: float
) -> float:
    """Over the listed ends and `rest` points at `fill`, times `weight`. Sets each end's pull."""
    amounts, cold, least = scratch.amounts, 1 / settings.temperature, min(least, settings.fill)
    terms = rest * math.exp((least - settings.fill) * cold)
    for step in scratch.ends[:count]:
        amounts[_PULL, uint32(step)] = math.exp((least - amounts[_LENGTH, uint32(step)]) * cold)
        terms += amounts[_PULL, uint32(step)]
    share = weight / terms
    for step in scratch.ends[:count]:
        amounts[_PULL, uint32(step)] *= share
    return weight * (least - settings.temperature * math.log(terms))


@kernel
def _add_softmins(
    ways: _Ways,
    settings: Settings,
    split: int,
    weights: tuple[float, float],
    sources: Slots,
    scratch: _Scratch,
    pulls: Floats,
) -> tuple[float, int]:
    """The sources' share of the loss, whose derivative by way is added to `pulls`.

    Also gives how many sources were done before the room for steps ran out.
    """
    steps, amounts, fill, total = scratch.steps, scratch.amounts, settings.fill, 0.0
    for done, source in enumerate(sources):
        used, in_x = _explore(ways, settings, scratch, int64(source), split), source < split
        if used < 0:
            return total, done
        count, least = _list_ends(scratch, used, split, in_x)
        others, weight = (len(scratch.best) - split, weights[0]) if in_x else (split, weights[1])
        rest = 1 if settings.one_fill else others - count
        total += _softmin(settings, scratch, count, least, rest, weight)
        if settings.repulsion:
            count, least = _list_ends(scratch, used, split, not in_x)
            total += _softmin(settings, scratch, count, least, 0, -settings.repulsion * weight)
        for later in range(used - 1, _SOURCE, -1):
            step = uint64(later)
            pull, point = amounts[_PULL, step], uint32(steps[_POINT, step])
            pulls[uint32(steps[_WAY, step])] += pull
            amounts[_PULL, uint32(steps[_PREVIOUS, step])] += pull
            amounts[_PULL, step], scratch.best[point], scratch.last_step[point] = 0.0, fill, _WASTE
        scratch.best[source], scratch.last_step[source] = fill, _WASTE
    return total, len(sources)


def _ways(heads: Slots, lengths: Floats, undirected: bool) -> tuple[_Ways, Ids | None]:
    """Also gives the edge that each way follows, unless the ways are the edges."""
    size, k = heads.shape
    if not undirected:
        starts = np.arange(0, size * k + 1, k, dtype=np.int32)
        return _Ways(starts, heads.ravel(), lengths.ravel()), None
    tails, heads = np.arange(size, dtype=np.int32).repeat(k), heads.ravel()
    order = np.concatenate([tails, heads]).argsort(kind="stable")
    starts = np.append(0, (k + np.bincount(heads, minlength=size)).cumsum()).astype(np.int32)
    edges = order % len(heads)
    return _Ways(starts, np.concatenate([heads, tails])[order], lengths.take(edges)), edges


def _share_of(
    ways: _Ways, settings: Settings, split: int, weights: tuple[float, float], sources: Slots
) -> tuple[float, Floats]:
    size, total, pulls = len(ways.starts) - 1, 0.0, np.zeros(len(ways.heads))
    room = size + 256
    while len(sources):
        scratch = _Scratch(
            np.full(size, settings.fill),
            np.full(size, _WASTE, np.int32),
            np.empty((3, room), np.int32),
            np.zeros((2, room)),
            np.empty(room, np.int32),
            np.empty(len(ways.heads) + 1, np.int64),
        )
        value, done = _add_softmins(ways, settings, split, weights, sources, scratch, pulls)
        total, sources, room = total + value, sources[done:], 2 * room
    return total, pulls


@kernel
def _hand_over(
    found: Found,
    pulls: Floats,
    split: int,
    n: int,
    scale: float,
    results: tuple[Slots, Points, Points],
) -> None:
    """Write a pair's edges where its points stand in the padded batch, with y from row n on."""
    all_heads, all_pulls, by_scale = results
    for tail in range(len(pulls)):
        row, stretch = tail + (n - split) * (tail >= split), 0.0
        for rank in range(pulls.shape[1]):
            head, pull = found.nearest[tail, rank], pulls[tail, rank] / scale
            all_heads[row, rank], all_pulls[row, rank] = head + (n - split) * (head >= split), pull
            stretch += pull * found.costs[tail, rank] if pull else 0.0
        by_scale[row] = -stretch


def softmins(
    x: Clouds, y: Clouds, scales: Tensor, settings: Settings, summing: Summing
) -> tuple[Tensor, ...]:
    """As `ops.softmins`."""
    arrays, divisors = as_arrays(x, y), scales.tolist()
    (batch, n, _), dtype = arrays.x.shape, arrays.x.dtype
    shape, share, values = (
        (batch, n + arrays.y.shape[1], settings.k),
        summing.share(batch),
        np.empty(batch),
    )
    results = np.zeros(shape, np.int32), np.zeros(shape, dtype), np.zeros(shape[:2], dtype)

    def work(pair: int, first: Points, second: Points) -> None:
        # In tree order, a source's paths run through points that are still in the cache.
        found, order = graph_of(np.concatenate([first, second]), settings.k)
        lengths = np.divide(np.sqrt(found.costs, out=found.costs), divisors[pair], out=found.costs)
        ways, edges = _ways(found.nearest, lengths, settings.undirected)
        mean = summing.points == "mean"
        weights = (share / len(first), share / len(second)) if mean else (share, share)
        (value, pulls), *others = run_each(
            lambda sources: _share_of(ways, settings, len(first), weights, sources),
            np.array_split(order, min(thread_count(), len(order) // _SOURCES_WORTH_A_PIECE + 1)),
            len(order) * _SOURCE_SECONDS,
        )
        for more_value, more_pulls in others:
            value += more_value
            pulls += more_pulls
        pulls = pulls if edges is None else np.bincount(edges, pulls)
        values[pair], own = value, tuple(each[pair] for each in results)
        _hand_over(found, pulls.reshape(lengths.shape), len(first), n, divisors[pair], own)

    each_pair(work, arrays)
    summed = np.asarray(values.sum()) if summing.pairs else values
    return torch.from_numpy(summed).to(scales.dtype), *map(torch.from_numpy, results)
