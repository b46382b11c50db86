"""Convolutions on [batch, height, width, channels], with hand-written backward passes as in layers.py."""

import functools

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import coo_array
from torch import Tensor

from tlcrl.learning.layers import Layer, Traced, weights, zeros
from tlcrl.learning.storage import Observation, SparseFrames, dense

_convolution_backward = torch.ops.aten.convolution_backward.default


class Conv(Layer):
    """Unpadded. The weight is [outputs, kernel, kernel, inputs]."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, *, first: bool = False) -> None:
        super().__init__()
        self.weight = weights(outputs, kernel, kernel, inputs, fan_in=inputs * kernel**2)
        self.bias = zeros(outputs)
        self.kernel, self.stride, self._first = kernel, stride, first

    def side(self, before: int) -> int:
        return (before - self.kernel) // self.stride + 1

    def trace(self, x: Tensor) -> Traced:
        x, weight, stride = x.permute(0, 3, 1, 2), self.weight.permute(0, 3, 1, 2), [self.stride] * 2
        y = F.conv2d(x, weight, self.bias, stride)

        def backward(grad: Tensor) -> Tensor | None:
            wanted = [not self._first, True, True]
            x_grad, weight_grad, bias_grad = _convolution_backward(
                grad.permute(0, 3, 1, 2), x[: len(grad)], weight, [len(weight)], stride, [0, 0], [1, 1], False, [0, 0], 1, wanted
            )  # fmt: skip
            self.weight.grad.copy_(weight_grad.permute(0, 2, 3, 1))  # type: ignore[union-attr]
            self.bias.grad.copy_(bias_grad)  # type: ignore[union-attr]
            return None if self._first else x_grad.permute(0, 2, 3, 1)

        return y.permute(0, 2, 3, 1), backward


class FrameConv(Conv):
    """The first convolution, on [batch, frames, height, width]. It visits only the non-zero cells of sparse frames."""

    def __init__(self, frames: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__(frames, outputs, kernel, stride, first=True)

    def trace(self, x: Observation) -> Traced:
        if not (isinstance(x, SparseFrames) and x.on_host):
            return super().trace(dense(x).permute(0, 2, 3, 1))
        batch, frames, height, width = x.shape
        sides = self.side(height), self.side(width)
        area = sides[0] * sides[1]
        positions, taps, reaches = _footprints(height, width, self.kernel, self.stride, frames)
        cells = x.cells.numpy().astype(np.intp)
        sample, frame = (
            part.repeat(x.counts)[:, None] for part in np.divmod(np.arange(batch * frames, dtype=np.int32), frames)
        )
        rows = (positions.take(cells, axis=0) + sample * area).ravel()
        columns = (taps.take(cells, axis=0) + frame).ravel()
        values = (reaches.take(cells, axis=0) * x.values.numpy()[:, None]).ravel()

        weight = self.weight.view(len(self.weight), -1)
        patches = coo_array((values, (rows, columns)), shape=(batch * area, weight.shape[1]))
        y = torch.from_numpy(patches @ weight.t().contiguous().numpy()).add_(self.bias)

        def backward(grad: Tensor) -> None:
            end = int(x.counts[: len(grad) * frames].sum()) * positions.shape[1]
            grad = grad.reshape(-1, len(weight))
            transposed = coo_array((values[:end], (columns[:end], rows[:end])), shape=(weight.shape[1], len(grad)))
            self.weight.grad.view_as(weight).copy_(torch.from_numpy(transposed @ grad.numpy()).t())  # type: ignore[union-attr]
            torch.sum(grad, 0, out=self.bias.grad)

        return y.view(batch, *sides, -1), backward


@functools.cache
def _footprints(height: int, width: int, kernel: int, stride: int, frames: int) -> tuple[np.ndarray, ...]:
    """For each cell [cells, overlap²]: the output positions that see it, through which weights, and 0 past the edge."""

    def along(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        side = (size - kernel) // stride + 1
        position = np.arange(size)[:, None] // stride - np.arange(-(-kernel // stride))
        tap = np.arange(size)[:, None] - position * stride
        reaches = (position >= 0) & (position < side) & (tap < kernel)
        return position * reaches, tap * reaches, reaches, side

    *down, _ = along(height)
    *across, side = along(width)
    row, row_tap, row_reaches = (part[:, None, :, None] for part in down)
    column, column_tap, column_reaches = (part[None, :, None, :] for part in across)
    return (
        (row * side + column).reshape(height * width, -1).astype(np.int32),
        ((row_tap * kernel + column_tap) * frames).reshape(height * width, -1).astype(np.int32),
        (row_reaches & column_reaches).reshape(height * width, -1).astype(np.float32),
    )
