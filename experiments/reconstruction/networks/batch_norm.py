"""Batch normalisation over all training processes. torch's SyncBatchNorm needs a GPU."""

import torch
from torch import Tensor, distributed, nn


class _SumOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(context: object, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: object, *gradients: Tensor) -> Tensor:
        return _SumOverProcesses.forward(context, gradients[0])


def summed_over_processes(values: Tensor) -> Tensor:
    return _SumOverProcesses.apply(values) if distributed.is_initialized() else values


class BatchNorm(nn.BatchNorm1d):
    """For features of shape (points, channels). Several processes train as one would."""

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and distributed.is_initialized()):
            return super().forward(features)
        count = summed_over_processes(features.new_tensor(len(features)))
        mean = summed_over_processes(features.sum(dim=0)) / count
        variance = summed_over_processes((features - mean).square().sum(dim=0)) / count
        gain, shift = self.learn(mean, variance, count)
        return features * gain + shift

    def learn(self, mean: Tensor, variance: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
        """Note a batch's statistics, and give the gain and shift that normalise by them."""
        unbiased = variance * count / (count - 1)
        for name, value in (("running_mean", mean), ("running_var", unbiased)):
            self.get_buffer(name).lerp_(value.detach(), self.momentum or 0.0)
        return self._gain_and_shift(mean, variance)

    def frozen(self) -> tuple[Tensor, Tensor]:
        """The gain and shift of the running statistics."""
        return self._gain_and_shift(self.get_buffer("running_mean"), self.get_buffer("running_var"))

    def _gain_and_shift(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        gain = self.weight * (variance + self.eps).rsqrt()
        return gain, self.bias - mean * gain


def freeze_statistics(model: nn.Module) -> None:
    """Until the next `model.train()`, normalise by the running statistics and leave them be."""
    for module in model.modules():
        if isinstance(module, BatchNorm):
            module.eval()
