"""Point Transformer v3 (Wu et al., 2024) in plain torch, as the encoder of an autoencoder."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from experiments.reconstruction.networks.autoencoder import decoder
from experiments.reconstruction.networks.batch_norm import BatchNorm
from experiments.reconstruction.networks.layers import Block, SparseConv
from experiments.reconstruction.networks.voxels import Voxels, pool_max, voxelise

_HEAD_CHANNELS, _LATENT, _CURVES = 16, 512, 4


@dataclass(frozen=True)
class Size:
    """Stages run from the finest grid to the coarsest. The defaults are the paper's."""

    down_depths: tuple[int, ...] = (2, 2, 2, 6, 2)
    down_channels: tuple[int, ...] = (32, 64, 128, 256, 512)
    up_depths: tuple[int, ...] = (2, 2, 2, 2)
    up_channels: tuple[int, ...] = (64, 64, 128, 256)
    patch: int = 1024
    cell_size: float = 0.01
    drop_path: float = 0.3
    norm_momentum: float = 0.01


PAPER = Size()
SMALL = Size((1, 1, 2), (16, 32, 64), (1, 1), (32, 32), 32, 0.05, 0.0, 0.1)


def _activation(channels: int, size: Size) -> nn.Module:
    return nn.Sequential(BatchNorm(channels, eps=1e-3, momentum=size.norm_momentum), nn.GELU())


class _Stage(nn.Module):
    def __init__(self, channels: int, drop_paths: Tensor, patch: int, first_curve: int) -> None:
        super().__init__()
        heads, self.first_curve = max(channels // _HEAD_CHANNELS, 1), first_curve
        self.blocks = nn.ModuleList(Block(channels, heads, patch, p) for p in drop_paths.tolist())

    def forward(self, features: Tensor, voxels: Voxels) -> Tensor:
        """Each block takes the next curve. Training shuffles them, and evaluation does not."""
        curves = torch.randperm(_CURVES) if self.training else torch.arange(_CURVES)
        for index, block in enumerate(self.blocks, self.first_curve):
            features = block(features, voxels, int(curves[index % _CURVES]))
        return features


def _stages(
    depths: tuple[int, ...], channels: tuple[int, ...], size: Size, up: bool
) -> nn.ModuleList:
    """Blocks are dropped the more often the deeper they lie in the U."""
    rates = torch.linspace(0, size.drop_path, sum(depths)).split(list(depths))
    return nn.ModuleList(
        _Stage(width, own.flip(0) if up else own, size.patch, sum(depths[:level]))
        for level, (width, own) in enumerate(zip(channels, rates, strict=True))
    )


class Pooling(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: Size) -> None:
        super().__init__()
        self.linear, self.activation = nn.Linear(inputs, outputs), _activation(outputs, size)

    def forward(self, features: Tensor, parents: Tensor, count: int) -> Tensor:
        return self.activation(pool_max(self.linear(features), parents, count))


class Unpooling(nn.Module):
    def __init__(self, inputs: int, skipped: int, outputs: int, size: Size) -> None:
        super().__init__()
        self.coarse, self.fine = (
            nn.Sequential(nn.Linear(width, outputs), _activation(outputs, size))
            for width in (inputs, skipped)
        )

    def forward(self, features: Tensor, skipped: Tensor, parents: Tensor) -> Tensor:
        return self.fine(skipped) + self.coarse(features).index_select(0, parents)


class PointTransformerV3(nn.Module):
    """Gives a feature for each occupied voxel. Points that share a voxel enter as their mean."""

    def __init__(self, size: Size = PAPER) -> None:
        super().__init__()
        down, up, self.size = size.down_channels, (*size.up_channels, size.down_channels[-1]), size
        self.stem, self.activation = (
            SparseConv(3, down[0], 5, bias=False),
            _activation(down[0], size),
        )
        self.down = _stages(size.down_depths, down, size, up=False)
        self.up = _stages(size.up_depths, size.up_channels, size, up=True)
        levels = range(len(size.up_depths))
        self.poolings = nn.ModuleList(Pooling(down[i], down[i + 1], size) for i in levels)
        self.unpoolings = nn.ModuleList(Unpooling(up[i + 1], down[i], up[i], size) for i in levels)

    def forward(self, clouds: Tensor) -> tuple[Tensor, Voxels]:
        voxels, features = voxelise(clouds, self.size.cell_size)
        features, skips = self.down[0](self.activation(self.stem(features, voxels)), voxels), []
        for level, pooling in enumerate(self.poolings):
            coarser, parents = voxels.coarser()
            skips.append((features, voxels, parents))
            features, voxels = pooling(features, parents, len(coarser)), coarser
            features = self.down[level + 1](features, voxels)
        for level, (skipped, voxels, parents) in reversed(list(enumerate(skips))):
            features = self.up[level](self.unpoolings[level](features, skipped, parents), voxels)
        return features, voxels


class PTv3Autoencoder(nn.Module):
    def __init__(self, points: int = 2048, size: Size = PAPER) -> None:
        super().__init__()
        self.encoder, channels = PointTransformerV3(size), size.up_channels[0]
        self.decoder = nn.Sequential(
            nn.LayerNorm(channels), nn.Linear(channels, _LATENT), decoder(_LATENT, points)
        )

    def forward(self, clouds: Tensor) -> Tensor:
        features, voxels = self.encoder(clouds)
        return self.decoder(pool_max(features, voxels.clouds, len(clouds)))
