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


class BatchNorm(nn.BatchNorm1d):
    """For features of shape (points, channels). Several processes train as one would."""

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and distributed.is_initialized()):
            return super().forward(features)
        count = _SumOverProcesses.apply(features.new_tensor(len(features)))
        mean = _SumOverProcesses.apply(features.sum(dim=0)) / count
        variance = _SumOverProcesses.apply((features - mean).square().sum(dim=0)) / count
        unbiased = variance * count / (count - 1)
        for name, value in (("running_mean", mean), ("running_var", unbiased)):
            self.get_buffer(name).lerp_(value.detach(), self.momentum or 0.0)
        return (features - mean) * (self.weight * (variance + self.eps).rsqrt()) + self.bias


def freeze_statistics(model: nn.Module) -> None:
    """Until the next `model.train()`, normalise by the running statistics and leave them be."""
    for module in model.modules():
        if isinstance(module, BatchNorm):
            module.eval()
