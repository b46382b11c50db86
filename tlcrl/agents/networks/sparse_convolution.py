"""The first two convolutions, which on sparse frames compute only where something is.

Where it sees no occupied cell, the first one gives the same vector everywhere: its bias, rectified. So the second one
gives its answer to that background, plus its answer to each departure from it. Positions are handled in `classes` by
their remainders under the second one's stride, as those of one class meet the same weights.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.sparse._sparsetools import coo_matmat_dense  # behind `coo_array @ dense`, whose checks cost more than it
from torch import Tensor

from tlcrl.agents.dqn.storage import Observation, SparseFrames, dense
from tlcrl.agents.networks.convolution import Conv
from tlcrl.agents.networks.layers import Layer, Relu, Stack, Traced, linear, rectified_gradient, write_product

_CLASSES = 4


class FrameConvs(Layer):
    """Conv, ReLU and Conv on [batch, frames, height, width]. Each kernel is twice its stride, and the last is 4."""

    def __init__(self, first: Conv, second: Conv) -> None:
        super().__init__()
        self.layers = Stack([first, Relu(axis=0), second])
        self._convolutions = first, second

    def trace(self, x: Observation) -> Traced:
        first, _ = self._convolutions
        if isinstance(x, SparseFrames) and x.on_host:
            return self._by_cells(x)
        height, width = ((side - 1) * first.stride + first.kernel for side in first.sides)
        return self.layers.trace(dense(x)[:, :, :height, :width].permute(0, 2, 3, 1))

    def _by_cells(self, x: SparseFrames) -> Traced:
        first, second = self._convolutions
        batch, blocks = x.shape[0], first.sides[0] * first.sides[1] // _CLASSES
        hidden, active, first_backward = _where_occupied(first, x)
        background = first.bias.relu()
        departures = hidden.relu_() - background
        own: Any = second._parameters
        outputs, channels = len(own["bias"]), len(background)
        weights = _by_class(own["weight"]).reshape(_CLASSES, -1, channels)
        whole = weights.view(-1, outputs, channels).sum(0)
        y = np.empty((1 + batch * second.sides[0] * second.sides[1], outputs), np.float32)  # row 0 takes the misses
        y[:] = torch.addmv(own["bias"], whole, background).numpy()
        reach = _reach(batch, second.sides).take(active % (batch * blocks), axis=0)
        origins = np.arange(_CLASSES + 1) * (batch * blocks)
        starts = active.searchsorted(origins).tolist()
        order, ones = np.arange(reach.size, dtype=np.int32), np.ones(reach.size, np.float32)
        for weight, start, stop in zip(weights, starts, starts[1:], strict=False):
            answers = linear(departures[start:stop], weight).numpy()
            _add_rows(y, reach[start:stop], answers, order, ones[: 4 * (stop - start)])

        def backward(grad: Tensor) -> None:
            rows, grad = len(grad), torch.cat([grad.new_zeros(1, outputs), grad.reshape(-1, outputs)])
            total = torch.sum(grad, 0, out=own["bias"].grad)
            weight_grads, hidden_grad = torch.empty_like(weights), torch.zeros_like(hidden)
            stops = active.searchsorted(origins + rows * blocks).tolist()
            for weight, weight_grad, start, stop in zip(weights, weight_grads, starts, stops, strict=False):
                seen = torch.from_numpy(grad.numpy().take(reach[start:stop], axis=0)).flatten(1)
                write_product(seen.t(), departures[start:stop], weight_grad)
                write_product(seen, weight, hidden_grad[start:stop])
            by_class = _by_class(own["weight"].grad)
            torch.add(weight_grads.view_as(by_class), torch.outer(total, background), out=by_class)
            background_grad = rectified_gradient(total @ whole - hidden_grad.sum(0), background, 0)
            first_backward(rectified_gradient(hidden_grad, hidden, 0), background_grad, rows)

        return torch.from_numpy(y[1:].reshape(batch, *second.sides, outputs)), backward


def _where_occupied(first: Conv, x: SparseFrames) -> tuple[Tensor, np.ndarray, Callable[..., None]]:
    """The first convolution [active, channels] at the positions that see something, and those positions' numbers.

    They are numbered by class, then sample, then block of 2×2.
    """
    own: Any = first._parameters
    (batch, frames, *box), channels = x.shape, len(own["bias"])
    blocks = first.sides[0] * first.sides[1] // _CLASSES
    block_of, tap_of = _footprints(*box, first.stride, first.sides, frames)
    cells, values = x.cells.numpy().astype(np.intp), x.values.numpy()
    sample, frame = np.divmod(np.arange(batch * frames, dtype=np.int32), frames)
    places, taps = block_of.take(cells, axis=1), tap_of.take(cells, axis=1)
    places += (sample * blocks).repeat(x.counts).astype(np.intp)
    places += np.arange(_CLASSES)[:, None] * (batch * blocks)
    taps += frame.repeat(x.counts)
    rank_of = np.zeros(_CLASSES * batch * blocks, np.int32)
    rank_of[places] = 1
    active = (rank_of > 0).nonzero()[0]
    rank_of[active] = np.arange(len(active))
    ranks = rank_of.take(places)

    table = np.zeros((own["weight"].numel() // channels + frames, channels), np.float32)  # misses meet the last zeros
    table[:-frames] = own["weight"].numpy().reshape(channels, -1).T
    y = own["bias"].expand(len(active), channels).clone(memory_format=torch.contiguous_format)
    for rank, tap in zip(ranks, taps, strict=True):
        _add_rows(y.numpy(), rank, table, tap, values)

    def backward(grad: Tensor, background_grad: Tensor, rows: int) -> None:
        used, table_grad = values[: x.counts[: rows * frames].sum()], np.zeros_like(table)
        for rank, tap in zip(ranks, taps, strict=True):
            _add_rows(table_grad, tap, grad.numpy(), rank, used)
        own["weight"].grad.numpy().reshape(channels, -1)[:] = table_grad[:-frames].T
        torch.add(grad.sum(0), background_grad, out=own["bias"].grad)

    return y, active, backward


def _by_class(weight: Tensor) -> Tensor:
    """A view [2, 2 (the class), 2, 2 (the block within the kernel), outputs, inputs]."""
    return weight.view(len(weight), 2, 2, 2, 2, -1).permute(2, 4, 1, 3, 0, 5)


def _add_rows(out: np.ndarray, to: np.ndarray, source: np.ndarray, of: np.ndarray, factors: np.ndarray) -> None:
    """out[to[i]] += factors[i] * source[of[i]], for each of the factors."""
    coo_matmat_dense(len(factors), out.shape[1], to.ravel(), of, factors, source.ravel(), out.ravel())


@functools.cache
def _footprints(height: int, width: int, stride: int, sides: tuple[int, int], frames: int) -> tuple[np.ndarray, ...]:
    """[classes, cells]: the block of 2×2 positions in which one of that class sees the cell, and through which tap."""
    kernel = 2 * stride

    def along(size: int, side: int) -> tuple[np.ndarray, ...]:
        cell, remainder = np.arange(size), np.arange(2)[:, None]
        block = (cell // stride - remainder) // 2
        return block, cell - (2 * block + remainder) * stride, (block >= 0) & (block < side // 2)

    row, row_tap, row_sees = (part[:, None, :, None] for part in along(height, sides[0]))
    column, column_tap, column_sees = (part[None, :, None, :] for part in along(width, sides[1]))
    blocks = np.where(row_sees & column_sees, row * (sides[1] // 2) + column, 0)
    taps = np.where(row_sees & column_sees, row_tap * kernel + column_tap, kernel**2) * frames
    return blocks.reshape(_CLASSES, -1), taps.reshape(_CLASSES, -1).astype(np.int32)


@functools.lru_cache(maxsize=256)
def _reach(batch: int, sides: tuple[int, int]) -> np.ndarray:
    """[batch * blocks, 4]: the outputs that see each block, counted from 1; 0 where they would lie outside."""
    outputs = np.pad(np.arange(1, 1 + batch * sides[0] * sides[1]).reshape(batch, *sides), [(0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(outputs, (2, 2), axis=(1, 2))
    return windows[..., ::-1, ::-1].reshape(-1, 4).astype(np.int32)
