"""A ReLU and a wide linear map. On a CPU it reads only the weights of units that are on."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dynchamfer.compiled.jit import summing_kernel
from experiments.reconstruction.networks.tiles import Values


@summing_kernel
def _add_outputs(inputs: Values, weights: Values, outputs: Values) -> None:
    for unit in range(len(weights)):
        for item in range(len(inputs)):
            value = inputs[item, unit]
            if not value <= 0:  # NaN must get through.
                for column in range(weights.shape[1]):
                    outputs[item, column] += value * weights[unit, column]


@summing_kernel
def _fill_slopes(
    inputs: Values, weights: Values, given: Values, of_inputs: Values, of_weights: Values
) -> None:
    for unit in range(len(weights)):
        for column in range(weights.shape[1]):
            of_weights[unit, column] = 0
        for item in range(len(inputs)):
            value, slope = inputs[item, unit], np.float32(0)
            if value > 0:
                for column in range(weights.shape[1]):
                    slope += given[item, column] * weights[unit, column]
                    of_weights[unit, column] += value * given[item, column]
            of_inputs[item, unit] = slope


def as_arrays(*tensors: Tensor) -> list[Values]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(inputs, weights)
        outputs = inputs.new_zeros(len(inputs), weights.shape[1])
        _add_outputs(*as_arrays(inputs, weights, outputs))
        return outputs

    @staticmethod
    def backward(context: Any, *given: Tensor) -> tuple[Tensor, ...]:
        slopes = tuple(saved.new_empty(saved.shape) for saved in context.saved_tensors)
        _fill_slopes(*as_arrays(*context.saved_tensors, *given, *slopes))
        return slopes


class RectifiedLinear(nn.Module):
    """`nn.ReLU()` and then `nn.Linear(inputs, outputs)`, with a row of weights for each input."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        plain = nn.Linear(inputs, outputs)
        self.weight, self.bias = nn.Parameter(plain.weight.detach().T.contiguous()), plain.bias

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.is_cpu and inputs.dtype == torch.float32:
            return _Product.apply(inputs, self.weight) + self.bias
        return torch.addmm(self.bias, inputs.relu(), self.weight)
