"""Shortest paths of a few hops on the CPU: Bellman-Ford from each node, over what it reaches.

Among equal paths the one with fewer hops wins, and then the one whose last relay is lower.
"""

from typing import NamedTuple

import numpy as np
import torch

from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.inputs import Floats, Slots
from geodesic.search.graph import Graph, Limits, Paths

# Columns of `steps`. Step 0 stands for the source.
_NODE, _EDGE, _PREVIOUS = 0, 1, 2
_FIRST_WIDTH, _TOO_NARROW = 8, -1
_SOURCE_SECONDS = 100e-9


class _Arrays(NamedTuple):
    starts: Slots
    heads: Slots
    edges: Slots
    lengths: Floats
    size: int
    split: int


class _Scratch(NamedTuple):
    best: Floats  # By point of the source's pair of clouds; `fill` between sources.
    last_step: Slots  # By point as well.
    steps: Slots
    step_lengths: Floats


@inline
def _hop(
    graph: _Arrays, scratch: _Scratch, base: int, frontier: tuple[int, int], wanted: tuple[int, int]
) -> int:
    """Extend the frontier's steps to the points in the range `wanted`. Gives the steps now used."""
    steps, best, used = scratch.steps, scratch.best, frontier[1]
    for step in range(frontier[0], frontier[1]):
        relay, so_far = steps[uint64(step), _NODE], scratch.step_lengths[uint64(step)]
        for way in range(
            graph.starts[uint64(base + relay)], graph.starts[uint64(base + relay + 1)]
        ):
            point, edge = graph.heads[uint64(way)] - base, graph.edges[uint64(way)]
            length, known = so_far + graph.lengths[uint32(edge)], best[uint64(point)]
            if (length <= known) & (point >= wanted[0]) & (point < wanted[1]):
                own = int64(scratch.last_step[uint64(point)])
                if own < frontier[1]:
                    if length == known:
                        continue
                    own, used = used, used + 1
                elif length == known and steps[steps[own, _PREVIOUS], _NODE] <= relay:
                    continue
                entry = steps[uint64(own)]
                entry[_NODE], entry[_EDGE], entry[_PREVIOUS] = point, edge, step
                scratch.step_lengths[uint64(own)] = best[uint64(point)] = length
                scratch.last_step[uint64(point)] = own
    return used


@inline
def _explore(
    graph: _Arrays,
    limits: Limits,
    scratch: _Scratch,
    source: int,
    width: int,
    others: tuple[int, int],
) -> int:
    base = source - source % graph.size
    scratch.steps[0, _NODE] = source - base
    scratch.best[source - base] = scratch.step_lengths[0] = 0.0
    first, used = 0, 1
    for hop in range(limits.hops):
        if first == used:
            break
        if hop == width:
            return _TOO_NARROW
        wanted = others if hop + 1 == limits.hops else (0, graph.size)
        first, used = used, _hop(graph, scratch, base, (first, used), wanted)
        if hop == 0 and limits.mask >= 0:
            for step in range(1, used):
                crosses = others[0] <= scratch.steps[step, _NODE] < others[1]
                if crosses and scratch.step_lengths[step] <= limits.mask:
                    return used
    return used


@kernel
def _list_paths(
    graph: _Arrays,
    limits: Limits,
    scratch: _Scratch,
    sources: tuple[int, int],
    edges: Slots,
    reached: Slots,
) -> tuple[int, int]:
    """List paths while `edges` is sure to have room. Gives the next source and the paths listed."""
    steps, count = scratch.steps, 0
    for source in range(sources[0], sources[1]):
        if count + graph.size > edges.shape[1]:
            return source, count
        in_x = source % graph.size < graph.split
        others = (graph.split, graph.size) if in_x else (0, graph.split)
        used, before = _explore(graph, limits, scratch, source, len(edges), others), count
        if used == _TOO_NARROW:
            return _TOO_NARROW, 0
        for step in range(used):
            point, walked = uint32(steps[step, _NODE]), step
            for hop in range(len(edges)):
                edges[hop, uint64(count)] = steps[uint64(walked), _EDGE]
                walked = int64(steps[uint64(walked), _PREVIOUS])
            count += (scratch.last_step[point] == step) & (point >= others[0]) & (point < others[1])
        for step in range(used):
            point = uint32(steps[step, _NODE])
            scratch.best[point], scratch.last_step[point] = limits.fill, 0
        reached[source] = count - before
    return sources[1], count


def _paths_from(
    graph: _Arrays, limits: Limits, width: int, start: int, stop: int, reached: Slots
) -> list[Slots] | None:
    """Blocks of `Paths.edges`, or None if a path may have more than `width` hops."""
    most = graph.size * width + 1
    scratch = _Scratch(
        np.full(graph.size, limits.fill),
        np.zeros(graph.size, np.int32),
        np.empty((most, 3), np.int32),
        np.empty(most),
    )
    scratch.steps[0] = 0, len(graph.lengths), 0
    blocks, room = [], 10 * (stop - start)
    while start < stop:
        edges = np.empty((width, room + graph.size), np.int32)
        start, count = _list_paths(graph, limits, scratch, (start, stop), edges, reached)
        if start == _TOO_NARROW:
            return None
        blocks.append(edges[:, :count])
        room *= 2
    return blocks


def shortest_paths(graph: Graph, limits: Limits) -> Paths:
    starts, heads, edges, lengths = (tensor.numpy() for tensor in graph[:4])
    arrays = _Arrays(starts, heads, edges, lengths, graph.size, graph.split)
    nodes, width = len(starts) - 1, min(limits.hops, _FIRST_WIDTH)
    reached = np.empty(nodes, np.int32)

    def work(start: int, stop: int) -> list[Slots] | None:
        return _paths_from(arrays, limits, width, start, stop, reached)

    while None in (pieces := run_ranges(work, nodes, nodes * _SOURCE_SECONDS)):
        width = min(2 * width, limits.hops)
    found = np.concatenate([block for blocks in pieces for block in blocks or ()], axis=1)
    sources = np.arange(nodes).repeat(reached)
    return Paths(torch.from_numpy(sources), torch.from_numpy(found), torch.from_numpy(reached))
