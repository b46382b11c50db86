"""Rectified convolutions that compute only where a frame holds something, as one differentiable operation.

Wherever a layer sees no occupied cell, it gives one and the same vector, its background. So a layer's output is kept
as rows: row 0 is the background, and each further row is a *site*, a position that does see something. The next layer
gives its answer to the background, plus its answer to each site's departure from it. For each tap of the kernel,
`pairs` lists the sites that go in and the sites that they reach; pair 0 is that of the backgrounds.
"""

import functools
import os
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from tlcrl.agents.networks.vectors import LANES, load, multiply_add, store
from tlcrl.agents.storage import Cells
from tlcrl.machine import cache_root

os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_root() / "numba"))
numba.config.reload_config()
_kernel = numba.njit(cache=True, error_model="numpy")
_DEPTH = 64  # of the slice of a product that stays in the nearest cache


def sparse_convolutions(x: Cells, layers: Sequence[Any]) -> Tensor:
    """[batch, frames, height, width] to [batch, height, width, channels]."""
    (batch, frames, height, width), most = x.shape, 1 + len(x.places)
    sites, rows = np.empty((most, 3), np.int32), np.zeros((most, frames), np.float32)
    count = _find_sites(x.places.numpy(), x.values.numpy(), width, np.zeros(height * width, np.int32), sites, rows)
    weights = [weight for layer in layers for weight in (layer.weight, layer.bias)]
    geometry = sites[:count], (batch, height, width), [layer.stride for layer in layers]
    return _Convolutions.apply(rows[:count], geometry, *weights)


class _Convolutions(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: np.ndarray, geometry: Any, *weights: Tensor) -> Tensor:
        sites, (batch, height, width), strides = geometry
        context.layers = []
        for weight, bias, stride in zip(weights[::2], weights[1::2], strides, strict=True):
            kernel, _, inputs, outputs = weight.shape
            height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
            row_of = np.zeros((batch, height, width), np.int32)
            pairs, counts = np.empty((kernel**2, 2, len(sites)), np.int32), np.ones(kernel**2, np.int32)
            reached = np.empty((2 + row_of.size, 3), np.int32)
            sites = reached[: _pair_up(sites, kernel, stride, row_of, pairs, counts, reached)]
            departures, out = np.empty_like(rows), np.zeros((len(sites), outputs), np.float32)
            out[0] = bias.detach().numpy()
            _forward(rows, departures, _taps(weight), pairs, counts, _counting(inputs), out)
            context.layers.append((departures, pairs, counts, out))
            rows = out
        context.row_of = row_of
        context.save_for_backward(*weights[::2])
        return torch.from_numpy(rows.take(row_of, axis=0))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        grad, gradients = np.zeros_like(context.layers[-1][-1]), list[Tensor]()
        _collect(given[0].contiguous().numpy().reshape(-1, grad.shape[1]), context.row_of.ravel(), grad)
        for depth, weight in reversed(list(enumerate(context.saved_tensors))):
            departures, pairs, counts, out = context.layers[depth]
            inputs, outputs = weight.shape[2:]
            taps_grad = np.zeros((len(counts), inputs, outputs), np.float32)
            # The frames need no gradient, which an array without rows stands for.
            rows_grad = np.zeros((len(departures) if depth else 0, inputs), np.float32)
            taps, turned = _taps(weight), np.empty((outputs, inputs), np.float32)
            counting = _counting(max(inputs, outputs))
            _backward(grad, out, departures, taps, turned, pairs, counts, counting, taps_grad, rows_grad)
            gradients[:0] = torch.from_numpy(taps_grad.reshape(weight.shape)), torch.from_numpy(grad[0].copy())
            grad = rows_grad
        return None, None, *gradients


def _taps(weight: Tensor) -> np.ndarray:
    return np.ascontiguousarray(weight.detach().numpy()).reshape(-1, *weight.shape[2:])


@functools.cache
def _counting(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.int32)


@_kernel
def _find_sites(places: Any, values: Any, width: int, row_of: Any, sites: Any, rows: Any) -> int:
    """Fills in each site's sample, y and x, and its cell in each frame. Gives the number of rows."""
    count = first = 1  # `first` is the sample's first row
    sample = frame = start = 0
    for index in range(len(places)):
        while places[index] >= start + len(row_of):
            start, frame = start + len(row_of), frame + 1
            if frame == rows.shape[1]:
                sample, frame, first = sample + 1, 0, count
        cell = places[index] - start
        if row_of[cell] < first:
            sites[count, 0], sites[count, 1], sites[count, 2] = sample, cell // width, cell % width
            row_of[cell], count = count, count + 1
        rows[row_of[cell], frame] = values[index]
    return count


@_kernel
def _pair_up(sites: Any, kernel: int, stride: int, row_of: Any, pairs: Any, counts: Any, reached: Any) -> int:
    """Fills in the last four arguments, and gives the number of rows that come out."""
    count = 1
    for tap in range(len(pairs)):
        pairs[tap, 0, 0] = pairs[tap, 1, 0] = 0
    for site in range(1, len(sites)):
        sample, y, x = sites[site, 0], sites[site, 1], sites[site, 2]
        last_y, last_x = y // stride, x // stride
        for tap_y in range(y - last_y * stride, kernel, stride):
            out_y, out_x = last_y, last_x + 1
            last_y -= 1
            for tap_x in range(x - last_x * stride, kernel, stride):
                out_x -= 1
                if 0 <= out_y < row_of.shape[1] and 0 <= out_x < row_of.shape[2]:
                    # Without a branch, which the processor could not predict.
                    row, tap = row_of[sample, out_y, out_x], tap_y * kernel + tap_x
                    reached[count, 0], reached[count, 1], reached[count, 2] = sample, out_y, out_x
                    row, count = row + (row == 0) * count, count + (row == 0)
                    row_of[sample, out_y, out_x] = row
                    pairs[tap, 0, counts[tap]], pairs[tap, 1, counts[tap]] = site, row
                    counts[tap] += 1
    return count


@_kernel
def _add_product(out: Any, to: Any, a: Any, rows: Any, columns: Any, steps: Any, b: Any, lines: Any) -> None:
    """out[to[m]] += the sum over k of a[rows[m], columns[k]] * b[lines[k]], where `steps` are the strides of `a`."""
    width, last, (row_step, column_step) = out.shape[1], len(to) - 1, steps
    for first in range(0, len(lines), _DEPTH):
        some_columns, some_lines = columns[first : first + _DEPTH], lines[first : first + _DEPTH]
        for m0 in range(0, len(to), 4):
            m1, m2, m3 = min(m0 + 1, last), min(m0 + 2, last), min(m0 + 3, last)  # a repeated row gets the same sum
            a0, a1, a2, a3 = rows[m0] * row_step, rows[m1] * row_step, rows[m2] * row_step, rows[m3] * row_step
            for lane in range(0, width, LANES):
                o0, o1, o2, o3 = (
                    to[m0] * width + lane,
                    to[m1] * width + lane,
                    to[m2] * width + lane,
                    to[m3] * width + lane,
                )
                t0, t1, t2, t3 = load(out, o0), load(out, o1), load(out, o2), load(out, o3)
                for k in range(len(some_lines)):
                    line, column = load(b, some_lines[k] * width + lane), some_columns[k] * column_step
                    t0, t1 = multiply_add(a, a0 + column, line, t0), multiply_add(a, a1 + column, line, t1)
                    t2, t3 = multiply_add(a, a2 + column, line, t2), multiply_add(a, a3 + column, line, t3)
                store(out, o0, t0), store(out, o1, t1), store(out, o2, t2), store(out, o3, t3)


@_kernel
def _forward(rows: Any, departures: Any, taps: Any, pairs: Any, counts: Any, inputs: Any, out: Any) -> None:
    """`out` comes as zeros, with the bias in row 0. Row 0 of `departures` is the background itself."""
    for row in range(len(rows)):
        for channel in range(rows.shape[1]):
            departures[row, channel] = rows[row, channel] - (rows[0, channel] if row else np.float32(0))
    for tap in range(len(taps)):
        sources, targets = pairs[tap, 0, : counts[tap]], pairs[tap, 1, : counts[tap]]
        _add_product(out, targets, departures, sources, inputs, (len(inputs), 1), taps[tap], inputs)
    for row in range(len(out) - 1, -1, -1):
        for channel in range(out.shape[1]):
            total = out[row, channel] + (out[0, channel] if row else np.float32(0))
            out[row, channel] = np.float32(0) if total < 0 else total


@_kernel
def _collect(by_position: Any, row_of: Any, grad: Any) -> None:
    for position in range(len(row_of)):
        row = grad[row_of[position]]
        for channel in range(len(row)):
            row[channel] += by_position[position, channel]


@_kernel
def _backward(
    grad: Any,
    out: Any,
    departures: Any,
    taps: Any,
    turned: Any,
    pairs: Any,
    counts: Any,
    counting: Any,
    taps_grad: Any,
    rows_grad: Any,
) -> None:
    """Leaves the bias's gradient in row 0 of `grad`. `turned` is room for one tap's weight, transposed."""
    inputs, outputs = counting[: departures.shape[1]], counting[: out.shape[1]]
    for row in range(len(out)):
        for channel in range(out.shape[1]):
            grad[row, channel] = grad[row, channel] if out[row, channel] > 0 else np.float32(0)
    for row in range(1, len(out)):
        for channel in range(out.shape[1]):
            grad[0, channel] += grad[row, channel]
    for tap in range(len(counts)):
        sources, targets = pairs[tap, 0, : counts[tap]], pairs[tap, 1, : counts[tap]]
        _add_product(taps_grad[tap], inputs, departures, inputs, sources, (1, len(inputs)), grad, targets)
        if len(rows_grad):
            for channel in range(len(outputs)):
                for given in range(len(inputs)):
                    turned[channel, given] = taps[tap, given, channel]
            _add_product(rows_grad, sources, grad, targets, outputs, (len(outputs), 1), turned, outputs)
    for row in range(1, len(rows_grad)):
        for channel in range(rows_grad.shape[1]):
            rows_grad[0, channel] -= rows_grad[row, channel]
