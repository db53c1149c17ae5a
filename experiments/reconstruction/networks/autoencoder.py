"""The paper's small autoencoder: a PointNet encoder and a fully connected decoder."""

from torch import Tensor, nn

from experiments.reconstruction.networks import folded
from experiments.reconstruction.networks.batch_norm import BatchNorm
from experiments.reconstruction.networks.sparse_linear import RectifiedLinear


def decoder(latent: int, points: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(latent, 256), nn.ReLU(), nn.Linear(256, 512)),
        *(RectifiedLinear(512, 3 * points), nn.Unflatten(1, (points, 3))),
    )


class Autoencoder(nn.Module):
    def __init__(self, points: int = 2048) -> None:
        super().__init__()
        # The paper's convolutions have width 1, and a batch norm cancels their biases.
        self.encoder = nn.Sequential(
            *(nn.Linear(3, 64, bias=False), BatchNorm(64), nn.ReLU(inplace=True)),
            *(nn.Linear(64, 128, bias=False), BatchNorm(128), nn.ReLU(inplace=True)),
            *(nn.Linear(128, 128, bias=False), BatchNorm(128)),
        )
        self.decoder = decoder(128, points)

    def forward(self, clouds: Tensor) -> Tensor:
        if folded.suits(clouds):
            linears = [each for each in self.encoder if isinstance(each, nn.Linear)]
            norms = [each for each in self.encoder if isinstance(each, BatchNorm)]
            return self.decoder(folded.encode(list(zip(linears, norms, strict=True)), clouds))
        features = self.encoder(clouds.flatten(0, 1)).unflatten(0, clouds.shape[:2])
        return self.decoder(features.max(dim=1).values)
