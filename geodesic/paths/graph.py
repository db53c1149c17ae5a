"""The kNN graph and its paths, as tensors.

A node is a point's flat index in (B, N + M), and an edge is a flat index in (B, N + M, k).
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Graph(NamedTuple):
    """The ways out of node i are the entries from `starts[i]` to `starts[i + 1]`."""

    starts: Tensor
    heads: Tensor
    edges: Tensor
    lengths: Tensor  # By edge.
    size: int  # N + M
    split: int  # N
    degree: int  # 0 where it differs from node to node.


class Paths(NamedTuple):
    """The shortest path from each point to each that it reaches, numbered within its pair.

    A path within one cloud has N + M added to its source.
    With E edges in a pair, edge E has length 0 and fills up a short path. Edge E + 1 is infinitely
    long, and marks an entry that is no path.
    """

    sources: Tensor  # [pair, path]
    edges: Tensor  # [pair, hop, path]
    reached: Tensor  # [pair, point]: how many paths lead from there to the other cloud.


def exact_unit(scales: Tensor) -> Tensor:
    """A power of two near each scale. Dividing by it keeps squares in range, and rounds nothing."""
    return torch.exp2(scales.log2().floor())


def make_graph(neighbours: Tensor, lengths: Tensor, split: int, undirected: bool) -> Graph:
    batch, size, k = neighbours.shape
    nodes = torch.arange(batch * size + 1, dtype=torch.int32, device=neighbours.device)
    edges = torch.arange(neighbours.numel(), dtype=torch.int32, device=neighbours.device)
    heads = (neighbours + nodes[:-1:size].view(batch, 1, 1)).flatten()
    if not undirected:
        return Graph(nodes * k, heads, edges, lengths.flatten(), size, split, k)
    tails, order = torch.cat([edges // k, heads]).sort(stable=True)
    starts = torch.searchsorted(tails, nodes, out_int32=True)
    heads, edges = torch.cat([heads, edges // k])[order], edges.repeat(2)[order]
    return Graph(starts, heads, edges, lengths.flatten(), size, split, 0)
