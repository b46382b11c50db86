"""Convolutions on [batch, height, width, channels], with hand-written backward passes as in layers.py."""

import functools
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse._sparsetools import coo_matmat_dense  # behind `coo_array @ dense`, whose checks cost more than it
from torch import Tensor

from tlcrl.learning.layers import Layer, Traced, linear, weights, write_product, zeros
from tlcrl.learning.storage import Observation, SparseFrames, dense

_convolution_backward = torch.ops.aten.convolution_backward.default
_FEW_POSITIONS = 16  # up to this many per frame, one matrix product on copied patches beats the library's convolution


class Conv(Layer):
    """Unpadded, on `inputs` channels, with an output of `sides`. The weight is [outputs, kernel, kernel, inputs]."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, sides: tuple[int, int]) -> None:
        super().__init__()
        self.weight = weights(outputs, kernel, kernel, inputs, fan_in=inputs * kernel**2)
        self.bias = zeros(outputs)
        self.kernel, self.stride, self.sides = kernel, stride, sides

    def trace(self, x: Tensor) -> Traced:
        if x.is_cpu and self.sides[0] * self.sides[1] <= _FEW_POSITIONS:
            return self._by_patches(x.contiguous())
        return self._by_library(x, first=False)

    def _by_library(self, x: Tensor, first: bool) -> Traced:
        own: Any = self._parameters
        x, weight, stride = x.permute(0, 3, 1, 2), own["weight"].permute(0, 3, 1, 2), [self.stride] * 2

        def backward(grad: Tensor) -> Tensor | None:
            geometry = [len(weight)], stride, [0, 0], [1, 1], False, [0, 0], 1
            x_grad, weight_grad, bias_grad = _convolution_backward(
                grad.permute(0, 3, 1, 2), x[: len(grad)], weight, *geometry, [not first, True, True]
            )
            own["weight"].grad.copy_(weight_grad.permute(0, 2, 3, 1))
            own["bias"].grad.copy_(bias_grad)
            return None if first else x_grad.permute(0, 2, 3, 1)

        return F.conv2d(x, weight, own["bias"], stride).permute(0, 2, 3, 1), backward

    def _by_patches(self, x: Tensor) -> Traced:
        own: Any = self._parameters
        (batch, height, width, channels), (sample, row, column, _) = x.shape, x.stride()
        kernel, stride, weight = self.kernel, self.stride, own["weight"].flatten(1)
        windows = x.as_strided(
            (batch, *self.sides, kernel, kernel * channels), (sample, row * stride, column * stride, row, 1)
        )
        patches = windows.reshape(-1, weight.shape[1])

        def backward(grad: Tensor) -> Tensor:
            rows, grad = len(grad), grad.reshape(-1, len(weight))
            write_product(grad.t(), patches[: len(grad)], own["weight"].grad.view_as(weight))
            torch.sum(grad, 0, out=own["bias"].grad)
            pieces, starts = _pieces_by_cell(rows, height, width, kernel, stride)
            cells = torch.embedding_bag(linear(grad, weight.t()).view(-1, channels), pieces, starts)[0]
            return cells.view(rows, height, width, channels)

        return linear(patches, weight, own["bias"]).view(batch, *self.sides, -1), backward


class FrameConv(Conv):
    """The first convolution, on [batch, frames, height, width]. It visits only the non-zero cells of sparse frames."""

    def trace(self, x: Observation) -> Traced:
        if isinstance(x, SparseFrames) and x.on_host:
            return self._by_cells(x)
        height, width = ((side - 1) * self.stride + self.kernel for side in self.sides)
        return self._by_library(dense(x)[:, :, :height, :width].permute(0, 2, 3, 1), first=True)

    def _by_cells(self, x: SparseFrames) -> Traced:
        own: Any = self._parameters
        batch, frames, height, width = x.shape
        area, weight = self.sides[0] * self.sides[1], own["weight"].numpy()
        outputs, taps = len(weight), weight[0].size
        positions, tap_of = _footprints(height, width, self.kernel, self.stride, self.sides, frames)
        cells, values = x.cells.numpy().astype(np.intp), x.values.numpy()
        sample, frame = np.divmod(np.arange(batch * frames, dtype=np.int32), frames)
        rows = positions.take(cells, axis=1) + (sample * area).repeat(x.counts)
        columns = tap_of.take(cells, axis=1) + frame.repeat(x.counts)

        table = np.zeros((taps + frames, outputs), np.float32)  # cells that miss a position use the zeros at its end
        table[:taps] = weight.reshape(outputs, taps).T
        y = own["bias"].expand(batch, *self.sides, outputs).clone(memory_format=torch.contiguous_format)
        for row, column in zip(rows, columns, strict=True):
            coo_matmat_dense(len(values), outputs, row, column, values, table.ravel(), y.numpy().ravel())

        def backward(grad: Tensor) -> None:
            count, grad = int(x.counts[: len(grad) * frames].sum()), grad.reshape(-1, outputs).contiguous()
            sums = np.zeros_like(table)
            for row, column in zip(rows, columns, strict=True):
                coo_matmat_dense(count, outputs, column, row, values, grad.numpy().ravel(), sums.ravel())
            own["weight"].grad.numpy().reshape(outputs, taps)[:] = sums[:taps].T
            torch.mv(grad.t(), grad.new_ones(len(grad)), out=own["bias"].grad)

        return y, backward


@functools.cache
def _footprints(
    height: int, width: int, kernel: int, stride: int, sides: tuple[int, int], frames: int
) -> tuple[np.ndarray, np.ndarray]:
    """[overlap², cells]: the output positions that see each cell, and through which of the kernel's weights."""

    def along(size: int, side: int) -> tuple[np.ndarray, ...]:
        position = np.arange(size) // stride - np.arange(-(-kernel // stride))[:, None]
        tap = np.arange(size) - position * stride
        return position, tap, (position >= 0) & (position < side) & (tap < kernel)

    row, row_tap, row_sees = (part[:, None, :, None] for part in along(height, sides[0]))
    column, column_tap, column_sees = (part[None, :, None, :] for part in along(width, sides[1]))
    positions = np.where(row_sees & column_sees, row * sides[1] + column, 0)
    taps = np.where(row_sees & column_sees, row_tap * kernel + column_tap, kernel**2) * frames
    return positions.reshape(-1, height * width).astype(np.int32), taps.reshape(-1, height * width).astype(np.int32)


@functools.cache
def _pieces_by_cell(batch: int, height: int, width: int, kernel: int, stride: int) -> tuple[Tensor, Tensor]:
    """The patches' pieces in the order of the input cells that they were copied from, and where each cell's begin."""
    cells = torch.arange(batch * height * width).view(batch, height, width)
    origins, pieces = cells.unfold(1, kernel, stride).unfold(2, kernel, stride).flatten().sort(stable=True)
    return pieces, torch.searchsorted(origins, cells.flatten())
