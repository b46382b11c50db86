"""Where the replay's numbers live. Contents are on the learner's device; indices are worked out on the host."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tlcrl.interface import View

NUMPY_DEVICES = ("cpu",)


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


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device, non_blocking=True)


@dataclass(frozen=True)
class SparseFrames:
    """A batch of stacked frames, as the non-zero cells of each frame in turn."""

    shape: tuple[int, ...]  # [batch, frames, ...]
    counts: np.ndarray  # [batch * frames]
    cells: Tensor
    values: Tensor

    @property
    def on_host(self) -> bool:
        return self.values.device.type in NUMPY_DEVICES

    def dense(self) -> Tensor:
        frames = self.values.new_zeros(self.shape).view(len(self.counts), -1)
        owners = to_device(np.repeat(np.arange(len(self.counts)), self.counts), frames.device)
        frames[owners, self.cells.long()] = self.values
        return frames.view(self.shape)


Observation = Tensor | SparseFrames


def dense(observation: Observation) -> Tensor:
    return observation.dense() if isinstance(observation, SparseFrames) else observation


class DenseStore:
    """One frame per slot."""

    def __init__(self, slots: int, view: View, device: torch.device) -> None:
        self._table = Table((slots, *view.shape), device)

    def write(self, slots: slice, frames: np.ndarray) -> None:
        self._table.write(slots, frames)

    def read(self, slots: np.ndarray) -> Observation:
        """`slots` is [batch, frames]."""
        return self._table.read(slots)

    def state(self, used: slice) -> dict[str, Any]:
        return {"frames": self._table.saved(used)}

    def restore(self, state: dict[str, Any]) -> None:
        self._table.write(slice(len(state["frames"])), state["frames"])


class SparseStore:
    """One frame per slot, as its non-zero cells. Slots must be written in ring order."""

    def __init__(self, slots: int, view: View, device: torch.device) -> None:
        self._shape, self._device = view.shape, device
        self._cell_type = np.int16 if np.prod(view.shape) < 2**15 else np.int32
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

    def read(self, slots: np.ndarray) -> Observation:
        """`slots` is [batch, frames]."""
        flat = slots.reshape(-1)
        counts = self._counts[flat]
        ends = counts.cumsum()
        places = np.repeat(self._starts[flat] - ends + counts, counts) + np.arange(ends[-1])
        return SparseFrames((*slots.shape, *self._shape), counts, self._cells.read(places), self._values.read(places))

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
