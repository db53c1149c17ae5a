"""The layers of Point Transformer v3, on features of shape (voxels, channels)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from experiments.reconstruction.networks.voxels import Voxels


class SparseConv(nn.Module):
    """A submanifold convolution: a dense one, read only at the occupied cells."""

    def __init__(self, inputs: int, outputs: int, width: int, bias: bool = True) -> None:
        super().__init__()
        self.width, bound = width, (inputs * width**3) ** -0.5
        self.weight = nn.Parameter(torch.empty(width**3, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, features: Tensor, voxels: Voxels) -> Tensor:
        sources, targets, counts = voxels.taps(self.width)
        groups = features.index_select(0, sources).split(counts)
        products = torch.cat(list(map(torch.mm, groups, self.weight.unbind(), strict=True)))
        sums = products.new_zeros(len(features), products.shape[1]).index_add(0, targets, products)
        return sums if self.bias is None else sums + self.bias


class PatchAttention(nn.Module):
    """Self-attention within runs of voxels along a space-filling curve."""

    def __init__(self, channels: int, heads: int, patch: int) -> None:
        super().__init__()
        self.heads, self.patch = heads, patch
        self.qkv, self.output = nn.Linear(channels, 3 * channels), nn.Linear(channels, channels)

    def forward(self, features: Tensor, voxels: Voxels, curve: int) -> Tensor:
        members, filled, places = voxels.patches(curve, self.patch)
        gathered = self.qkv(features.index_select(0, members.flatten()))
        qkv = gathered.view(*members.shape, 3, self.heads, -1).unbind(2)
        q, k, v = (each.transpose(1, 2) for each in qkv)
        mask = None if filled is None else filled[:, None, None]
        mixed = scaled_dot_product_attention(q, k, v, mask)
        return self.output(
            mixed.transpose(1, 2).reshape(members.numel(), -1).index_select(0, places)
        )


class Block(nn.Module):
    """A sparse-convolution position encoding, attention and an MLP, each added to its input."""

    def __init__(self, channels: int, heads: int, patch: int, drop_path: float) -> None:
        super().__init__()
        self.convolution = SparseConv(channels, channels, 3)
        self.position = nn.Sequential(nn.Linear(channels, channels), nn.LayerNorm(channels))
        self.norm, self.attention = nn.LayerNorm(channels), PatchAttention(channels, heads, patch)
        self.mlp = nn.Sequential(
            *(nn.LayerNorm(channels), nn.Linear(channels, 4 * channels)),
            *(nn.GELU(), nn.Linear(4 * channels, channels)),
        )
        self.drop_path = nn.Dropout1d(drop_path)  # Drops whole rows.

    def forward(self, features: Tensor, voxels: Voxels, curve: int) -> Tensor:
        features = features + self.position(self.convolution(features, voxels))
        features = features + self.drop_path(self.attention(self.norm(features), voxels, curve))
        return features + self.drop_path(self.mlp(features))
