"""Softmins over paths of any number of edges on the CPU, with no list of paths in memory.

Each point runs Bellman-Ford over what it reaches. Among equal paths the one with fewer hops wins,
and then the one whose last relay is lower.
"""

import math
from typing import NamedTuple

import numpy as np

from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.core.inputs import Floats, Ids, Slots
from geodesic.options import Settings

# Step 0 takes the writes of a way that gains nothing, and step 1 stands for the source.
_WASTE, _SOURCE = 0, 1
_POINT, _WAY, _PREVIOUS = 0, 1, 2  # Rows of `steps`.
_LENGTH, _PULL = 0, 1  # Rows of `amounts`.


class _Ways(NamedTuple):
    """The ways out of point i are the entries from `starts[i]` to `starts[i + 1]`."""

    starts: Slots
    heads: Slots
    lengths: Floats
    edges: Slots  # The edge that each follows.
    k: int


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
    weights: Floats,
    sources: Slots,
    scratch: _Scratch,
    pulls: Floats,
) -> tuple[float, int]:
    """The sources' share of the loss, whose derivative by edge is added to `pulls`.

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
            pulls[uint32(ways.edges[uint32(steps[_WAY, step])])] += pull
            amounts[_PULL, uint32(steps[_PREVIOUS, step])] += pull
            amounts[_PULL, step], scratch.best[point], scratch.last_step[point] = 0.0, fill, _WASTE
        scratch.best[source], scratch.last_step[source] = fill, _WASTE
    return total, len(sources)


def prepare(heads: Slots, lengths: Floats, settings: Settings) -> _Ways:
    (size, k), heads = heads.shape, heads.ravel()
    edges = np.arange(size * k, dtype=np.int32)
    if not settings.undirected:
        return _Ways(
            np.arange(0, size * k + 1, k, dtype=np.int32), heads, lengths.ravel(), edges, k
        )
    order = np.concatenate([edges // k, heads]).argsort(kind="stable")
    starts = np.append(0, (k + np.bincount(heads, minlength=size)).cumsum()).astype(np.int32)
    heads, edges = np.concatenate([heads, edges // k])[order], np.tile(edges, 2)[order]
    return _Ways(starts, heads, lengths.take(edges), edges, k)


def share_of(
    ways: _Ways, settings: Settings, split: int, weights: Floats, sources: Slots
) -> tuple[float, Floats]:
    """The sources' softmins, each times its cloud's weight, and the [tail, rank] derivatives."""
    size = len(ways.starts) - 1
    total, pulls = 0.0, np.zeros(size * ways.k)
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
    return total, pulls.reshape(size, ways.k)
