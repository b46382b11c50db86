"""Where a learner's experience lives. Contents are on the learner's device; indices are worked out on the host."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

NUMPY_DEVICES = ("cpu",)


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device, non_blocking=True)


class Table:
    """Rows of one shape. On the CPU they are reached through NumPy, whose calls cost a third of torch's."""

    def __init__(self, shape: tuple[int, ...], device: torch.device, dtype: Any = np.float32) -> None:
        self._array = np.zeros(shape, dtype) if device.type in NUMPY_DEVICES else None  # takes memory only once written
        self.tensor = torch.from_numpy(np.zeros(shape, dtype) if self._array is None else self._array).to(device)

    def read(self, rows: np.ndarray) -> Tensor:
        if self._array is not None:
            return torch.from_numpy(self._array.take(rows, axis=0))
        return self.tensor[to_device(rows, self.tensor.device)]

    def write(self, rows: Any, values: Any) -> None:
        if self._array is not None:
            self._array[rows] = values.numpy() if isinstance(values, Tensor) else values
        else:
            rows = to_device(rows, self.tensor.device) if isinstance(rows, np.ndarray) else rows
            self.tensor[rows] = torch.as_tensor(values, dtype=self.tensor.dtype).to(
                self.tensor.device, non_blocking=True
            )

    def saved(self, rows: slice) -> Tensor:
        # A slice of a tensor would be saved with all of its storage.
        return self.tensor[rows].to("cpu", copy=True) if self._array is None else torch.from_numpy(self._array[rows])


@dataclass(frozen=True)
class Cells:
    """A batch of observations as the cells that are not zero. Our convolutions take it as it is."""

    shape: tuple[int, ...]
    places: Tensor  # int64, rising, in the flattened batch
    values: Tensor

    def dense(self) -> Tensor:
        return self.values.new_zeros(math.prod(self.shape)).scatter_(0, self.places, self.values).view(self.shape)


type Observations = Tensor | Cells


def dense(observations: Observations) -> Tensor:
    return observations.dense() if isinstance(observations, Cells) else observations


class DenseStore:
    """An array of `shape` in each slot."""

    def __init__(self, slots: int, shape: tuple[int, ...], device: torch.device) -> None:
        self._table = Table((slots, *shape), device)
        self.write, self.read = self._table.write, self._table.read

    def state(self, used: slice) -> dict[str, Any]:
        return {"frames": self._table.saved(used)}

    def restore(self, state: dict[str, Any]) -> None:
        self._table.write(slice(len(state["frames"])), state["frames"])


class SparseStore:
    """An array of `shape` in each slot, kept as its non-zero cells. Slots must be written in ring order."""

    def __init__(self, slots: int, shape: tuple[int, ...], device: torch.device) -> None:
        self._shape, self._size, self._device = shape, math.prod(shape), device
        self._cell_type = np.int16 if self._size < 2**15 else np.int32
        self._starts = np.zeros(slots, np.int64)
        self._counts = np.zeros(slots, np.int64)
        self._end = 0
        self._hold(torch.zeros(0), torch.zeros(0), spare=0)

    def write(self, slots: slice, frames: np.ndarray) -> None:
        for slot, frame in enumerate(frames.reshape(len(frames), -1), slots.start):
            cells = (frame != 0).nonzero()[0]
            self._counts[slot] = 0
            if self._end + len(cells) > len(self._values.tensor):
                self._hold(*self._live(), spare=len(cells))
            place = slice(self._end, self._end + len(cells))
            self._cells.write(place, cells)
            self._values.write(place, frame[cells])
            self._starts[slot], self._counts[slot], self._end = place.start, len(cells), place.stop

    def read(self, slots: np.ndarray) -> Cells:
        """[*slots.shape, *shape]."""
        flat = slots.reshape(-1)
        counts = self._counts.take(flat)
        ends = counts.cumsum()
        places = (self._starts.take(flat) - ends + counts).repeat(counts) + np.arange(ends[-1])
        origins = to_device(np.arange(0, len(flat) * self._size, self._size).repeat(counts), self._device)
        return Cells((*slots.shape, *self._shape), origins.add_(self._cells.read(places)), self._values.read(places))

    def state(self, used: slice) -> dict[str, Any]:
        cells, values = self._live()
        starts = self._starts[used] - (self._end - len(cells))
        counts = torch.from_numpy(self._counts[used])
        return {"cells": cells, "values": values, "starts": torch.from_numpy(starts), "counts": counts}

    def restore(self, state: dict[str, Any]) -> None:
        self._hold(state["cells"], state["values"], spare=0)
        used = len(state["counts"])
        self._starts[:used], self._counts[:used] = state["starts"].numpy(), state["counts"].numpy()

    def _live(self) -> tuple[Tensor, Tensor]:
        """Frames leave in the order in which they came, so those still in use are the last ones written."""
        live = slice(self._end - int(self._counts.sum()), self._end)
        return self._cells.saved(live), self._values.saved(live)

    def _hold(self, cells: Tensor, values: Tensor, spare: int) -> None:
        """Move the live cells to the start of new tables with room to grow."""
        self._starts -= self._end - len(cells)
        self._end = len(cells)
        size = (len(cells) + spare) * 5 // 4 + 4096
        self._cells, self._values = Table((size,), self._device, self._cell_type), Table((size,), self._device)
        self._cells.write(slice(self._end), cells)
        self._values.write(slice(self._end), values)


def new_store(slots: int, shape: tuple[int, ...], device: torch.device, *, sparse: bool) -> DenseStore | SparseStore:
    return (SparseStore if sparse else DenseStore)(slots, shape, device)


def stored_bytes(shape: tuple[int, ...], *, sparse: bool) -> int:
    """Per slot. A jam fills one cell in 25, at 6 bytes each and twice that while the store is moved."""
    return math.prod(shape) // 2 if sparse else 4 * math.prod(shape)
