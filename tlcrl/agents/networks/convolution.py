"""Convolutions on [batch, height, width, channels], with hand-written backward passes as in layers.py."""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tlcrl.agents.networks.layers import Layer, Traced, linear, weights, write_product, zeros

_convolution_backward = torch.ops.aten.convolution_backward.default
# Up to this many positions per frame, or in all, a matrix product on copied patches beats the library's convolution.
_FEW_PER_FRAME, _FEW_IN_ALL = 16, 128


class Conv(Layer):
    """Unpadded, on `inputs` channels, with an output of `sides`. The weight is [outputs, kernel, kernel, inputs]."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int, sides: tuple[int, int], *, first: bool
    ) -> None:
        super().__init__()
        self.weight = weights(outputs, kernel, kernel, inputs, fan_in=inputs * kernel**2)
        self.bias = zeros(outputs)
        self.kernel, self.stride, self.sides, self.first = kernel, stride, sides, first

    def trace(self, x: Tensor) -> Traced:
        positions = self.sides[0] * self.sides[1]
        if x.is_cpu and (positions <= _FEW_PER_FRAME or positions * x.shape[0] <= _FEW_IN_ALL):
            return self._by_patches(x.contiguous())
        return self._by_library(x)

    def _by_library(self, x: Tensor) -> Traced:
        own: Any = self._parameters
        x, weight, stride = x.permute(0, 3, 1, 2), own["weight"].permute(0, 3, 1, 2), [self.stride] * 2

        def backward(grad: Tensor) -> Tensor | None:
            geometry = [len(weight)], stride, [0, 0], [1, 1], False, [0, 0], 1
            x_grad, weight_grad, bias_grad = _convolution_backward(
                grad.permute(0, 3, 1, 2), x[: len(grad)], weight, *geometry, [not self.first, True, True]
            )
            own["weight"].grad.copy_(weight_grad.permute(0, 2, 3, 1))
            own["bias"].grad.copy_(bias_grad)
            return None if self.first else x_grad.permute(0, 2, 3, 1)

        return F.conv2d(x, weight, own["bias"], stride).permute(0, 2, 3, 1), backward

    def _by_patches(self, x: Tensor) -> Traced:
        own: Any = self._parameters
        (batch, height, width, channels), (sample, row, column, _) = x.shape, x.stride()
        kernel, stride, weight = self.kernel, self.stride, own["weight"].flatten(1)
        windows = x.as_strided(
            (batch, *self.sides, kernel, kernel * channels), (sample, row * stride, column * stride, row, 1)
        )
        patches = windows.reshape(-1, weight.shape[1])

        def backward(grad: Tensor) -> Tensor | None:
            rows, grad = len(grad), grad.reshape(-1, len(weight))
            write_product(grad.t(), patches[: len(grad)], own["weight"].grad.view_as(weight))
            torch.sum(grad, 0, out=own["bias"].grad)
            if self.first:
                return None
            pieces, starts = _pieces_by_cell(rows, height, width, kernel, stride)
            cells = torch.embedding_bag(linear(grad, weight.t()).view(-1, channels), pieces, starts)[0]
            return cells.view(rows, height, width, channels)

        return linear(patches, weight, own["bias"]).view(batch, *self.sides, -1), backward


@functools.cache
def _pieces_by_cell(batch: int, height: int, width: int, kernel: int, stride: int) -> tuple[Tensor, Tensor]:
    """The patches' pieces in the order of the input cells that they were copied from, and where each cell's begin."""
    cells = torch.arange(batch * height * width).view(batch, height, width)
    origins, pieces = cells.unfold(1, kernel, stride).unfold(2, kernel, stride).flatten().sort(stable=True)
    return pieces, torch.searchsorted(origins, cells.flatten())
