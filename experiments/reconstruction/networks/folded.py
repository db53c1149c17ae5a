"""The PointNet encoder on a CPU: the same values and gradients from a fraction of the work.

A batch norm is folded into the linear map before it, by the mean and covariance of that map's
inputs. The maximum passes gradients to one point a channel, so every other point matters only
through those moments, and not at all once the statistics are frozen.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.reconstruction.networks import tiles
from experiments.reconstruction.networks.batch_norm import BatchNorm, summed_over_processes
from experiments.reconstruction.networks.sparse_linear import as_arrays
from experiments.reconstruction.networks.tiles import TILE
from geodesic.runtime.arrays import each_range

_TILE_SECONDS = 3e-6


def suits(clouds: Tensor) -> bool:
    plain = clouds.is_cpu and clouds.dtype == torch.float32 and not clouds.requires_grad
    return plain and clouds.shape[1] % TILE == 0


def _each_cloud(work: Callable[[int, tiles.Scratch], None], like: Tensor, channels: int) -> None:
    def some(start: int, stop: int) -> None:
        scratch = tiles.new_scratch(channels)
        for cloud in range(start, stop):
            work(cloud, scratch)

    each_range(some, len(like), like.shape[1] * _TILE_SECONDS)


class _Layer(torch.autograd.Function):
    """A linear map and a ReLU on [cloud, tile, channel, point], and the outputs' moments."""

    @staticmethod
    def forward(
        context: Any, inputs: Tensor, weights: Tensor, biases: Tensor, measured: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        (batch, count), width = inputs.shape[:2], len(biases)
        outputs = torch.empty(batch, count, width, TILE)
        sums, products = torch.zeros(batch, width, TILE), torch.zeros(batch, width, width)
        x, w, b, out, first, second = as_arrays(inputs, weights, biases, outputs, sums, products)

        def one(cloud: int, scratch: tiles.Scratch) -> None:
            tiles.rectify(x[cloud], w, b, out[cloud], scratch)
            if measured:
                tiles.add_moments(out[cloud], first[cloud], second[cloud], scratch)

        _each_cloud(one, inputs, max(weights.shape))
        context.save_for_backward(inputs, weights, outputs)
        context.set_materialize_grads(False)
        upper = products.sum(dim=0)
        return outputs, sums.sum(dim=(0, 2)), upper.triu() + upper.triu(1).T

    @staticmethod
    def backward(context: Any, *given: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        (inputs, weights, outputs), (direct, of_sums, of_products) = context.saved_tensors, given
        wanted, batch = context.needs_input_grad[0], len(inputs)
        of_inputs = torch.empty_like(inputs if wanted else inputs[:, :0])
        of_weights = torch.zeros(batch, *weights.shape)
        of_biases = torch.zeros(batch, len(weights), TILE)
        x, w, out, sums, coupling = as_arrays(
            inputs, weights.T, outputs, of_sums, of_products + of_products.T
        )
        by_cloud = as_arrays(outputs[:, :0] if direct is None else direct)[0]
        found = as_arrays(of_inputs, of_weights, of_biases)

        def one(cloud: int, scratch: tiles.Scratch) -> None:
            slopes = tiles.Slopes(by_cloud[cloud], sums, coupling)
            to_inputs, to_weights, to_biases = (each[cloud] for each in found)
            tiles.add_slopes(
                x[cloud], w, out[cloud], slopes, to_inputs, to_weights, to_biases, scratch
            )

        _each_cloud(one, inputs, max(weights.shape))
        return of_inputs if wanted else None, of_weights.sum(dim=0), of_biases.sum(dim=(0, 2)), None


def _highest_points(inputs: Tensor, weights: Tensor) -> Tensor:
    """[cloud, channel]: the point at which a linear map is highest."""
    best = torch.full((len(inputs), len(weights), TILE), -torch.inf)
    places = torch.zeros_like(best)
    x, w, b, values, where = as_arrays(inputs, weights, torch.zeros(len(weights)), best, places)

    def one(cloud: int, scratch: tiles.Scratch) -> None:
        tiles.find_highest(x[cloud], w, b, values[cloud], where[cloud], scratch)

    _each_cloud(one, inputs, max(weights.shape))
    lanes = best.argmax(dim=2, keepdim=True)
    return (places.gather(2, lanes).long() * TILE + lanes).squeeze(2)


def _fold(
    linear: nn.Linear, norm: BatchNorm, count: int, sums: Tensor, products: Tensor
) -> tuple[Tensor, Tensor]:
    """The weights and biases of `norm(linear(x))`, from the moments of x."""
    weights = linear.weight
    if norm.training:
        total = summed_over_processes(torch.tensor(float(count)))
        mean = summed_over_processes(sums) / total
        covariance = summed_over_processes(products) / total - mean.outer(mean)
        variance = (weights @ covariance * weights).sum(dim=1).clamp(min=0)
        gain, shift = norm.learn(weights @ mean, variance, total)
    else:
        gain, shift = norm.frozen()
    return gain[:, None] * weights, shift


def encode(layers: list[tuple[nn.Linear, BatchNorm]], clouds: Tensor) -> Tensor:
    """Each channel's maximum over a cloud. A ReLU follows every layer but the last.

    It is fastest on clouds whose points are `in_patches`.
    """
    points, measured = clouds.flatten(0, 1), layers[0][1].training
    sums, products = points.sum(dim=0), points.T @ points
    features = functional.pad(clouds.unflatten(1, (-1, TILE)).mT, (0, 0, 0, -3 % TILE))
    hidden = []
    for layer in layers[:-1]:
        weights, biases = _fold(*layer, len(points), sums, products)
        hidden.append((weights, biases))
        padded = functional.pad(weights, (0, -weights.shape[1] % TILE))
        features, sums, products = _Layer.apply(features, padded, biases, measured)
    weights, biases = _fold(*layers[-1], len(points), sums, products)
    chosen = clouds.take_along_dim(_highest_points(features, weights)[..., None], dim=1)
    for each in hidden:
        chosen = functional.linear(chosen, *each).relu_()
    return (chosen * weights).sum(dim=2) + biases
