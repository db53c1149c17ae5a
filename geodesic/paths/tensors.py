"""Shortest paths of a few hops in torch operations, with the same choices as `cpu`.

An entry that drops out gets an infinite length and keeps its place, so that the host need not wait
for the device to learn a size. Only a list that would grow long is cut down to its live entries.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from geodesic.options import Settings
from geodesic.paths.graph import Graph, Paths

_MOST_ENTRIES_A_NODE = 128


class _Entries(NamedTuple):
    sources: Tensor
    nodes: Tensor
    lengths: Tensor
    edges: Tensor  # [entry, hop]

    def take(self, index: Tensor) -> "_Entries":
        return _Entries(*(column[index] for column in self))

    def keep(self, kept: Tensor) -> "_Entries":
        return self._replace(lengths=self.lengths.masked_fill(~kept, torch.inf))

    def live(self) -> "_Entries":
        return self.take(self.lengths.isfinite().nonzero()[:, 0])

    def crossing(self, graph: Graph) -> Tensor:
        return (self.sources % graph.size < graph.split) != (self.nodes % graph.size < graph.split)


def _extend(frontier: _Entries, graph: Graph, fill: float) -> _Entries:
    firsts = graph.starts[frontier.nodes].long()
    degrees = graph.starts[frontier.nodes + 1] - firsts
    total = len(degrees) * graph.degree or None
    parents = torch.repeat_interleave(degrees, output_size=total)
    offsets = firsts + degrees - degrees.cumsum(dim=0)
    ways = offsets[parents] + torch.arange(len(parents), device=parents.device)
    old, edges = frontier.take(parents), graph.edges[ways]
    lengths = old.lengths + graph.lengths[edges]
    path = torch.cat([old.edges, edges[:, None]], dim=1)
    return _Entries(old.sources, graph.heads[ways].long(), lengths, path).keep(lengths < fill)


def _merge(known: _Entries, new: _Entries, graph: Graph) -> tuple[_Entries, Tensor]:
    """Keep the first shortest entry of each pair, in order of pair. Also tells which are new."""
    padded = torch.nn.functional.pad(known.edges, (0, 1), value=len(graph.lengths))
    both = _Entries(*map(torch.cat, zip(known._replace(edges=padded), new, strict=True)))
    by_length = both.lengths.argsort(stable=True)
    pairs, by_pair = (both.sources * len(graph.starts) + both.nodes)[by_length].sort(stable=True)
    order = by_length[by_pair]
    first = torch.diff(pairs, prepend=pairs[:1] - 1) != 0
    return both.take(order).keep(first), order >= len(known.sources)


def _by_pair(known: _Entries, graph: Graph, batch: int, even: bool) -> _Entries:
    """With a row for each pair. `even` says that each has as many entries."""
    if even:
        return _Entries(*(column.unflatten(0, (batch, -1)) for column in known))
    device = known.sources.device
    bounds = torch.searchsorted(known.sources, torch.arange(batch + 1, device=device) * graph.size)
    places = bounds[:-1, None] + torch.arange(int(bounds.diff().max()), device=device)
    return known.take(places.clamp(max=len(known.sources) - 1)).keep(places < bounds[1:, None])


def shortest_paths(graph: Graph, settings: Settings) -> Paths:
    nodes = torch.arange(len(graph.starts) - 1, device=graph.starts.device)
    no_edges = graph.edges.new_empty((len(nodes), 0))
    known = frontier = _Entries(nodes, nodes, graph.lengths.new_zeros(len(nodes)), no_edges)
    even = graph.degree > 0
    for hop in range(settings.hops):
        too_long = len(frontier.nodes) * graph.degree > _MOST_ENTRIES_A_NODE * len(nodes)
        if hop and (too_long or hop >= 2 or not graph.degree):
            known, frontier, even = known.live(), frontier.live(), False
            if not len(frontier.nodes):
                break
        known, is_new = _merge(known, _extend(frontier, graph, settings.fill), graph)
        frontier = known.keep(is_new)
        if hop == 0 and settings.mask >= 0:
            close = known.crossing(graph) & (known.lengths <= settings.mask)
            closes = torch.zeros_like(nodes).index_add(0, known.sources, close.long())
            frontier = frontier.keep(closes[known.sources] == 0)
    across = (known.crossing(graph) & known.lengths.isfinite()).long()
    reached = torch.zeros_like(nodes).index_add(0, known.sources, across).view(-1, graph.size)
    known, count = _by_pair(known, graph, len(reached), even), len(graph.lengths) // len(reached)
    edges = torch.where(known.edges < len(graph.lengths), known.edges % count, count)
    edges = edges.masked_fill(~known.lengths.isfinite()[..., None], count + 1)
    sources = known.sources % graph.size + graph.size * ~known.crossing(graph)
    return Paths(sources, edges.mT.contiguous().long(), reached)
