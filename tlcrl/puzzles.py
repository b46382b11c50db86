"""Two tasks that only deep exploration solves. Each is one "signal" with two actions."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tlcrl.config.schema import Count, checked
from tlcrl.interface import Layout, Step, View

_BOTH = np.ones((1, 2), dtype=bool)


class _Puzzle:
    actions = (("0", "1"),)
    layout = Layout.alone(actions=2)

    def __init__(self, size: int, features: int) -> None:
        self.size = size
        self.views = (View((features,), frames=1),)

    def reset(self, seed: int, *, evaluation: bool = False, output: Path | None = None) -> Step:
        self._length, self._return = 0, 0.0
        self._begin()
        return Step((self._frame(),), _BOTH, np.zeros(1, int), np.zeros(1), first=True)

    def step(self, requests: np.ndarray) -> Step:
        reward, terminal, truncated = self._move(int(requests[0]))
        self._length += 1
        self._return += reward
        return Step((self._frame(),), _BOTH, np.array(requests), np.array([reward]), False, terminal, truncated)

    def finish(self) -> dict[str, float]:
        return {"return": self._return, "length": self._length}

    def close(self) -> None:
        pass

    def _begin(self) -> None:
        raise NotImplementedError

    def _move(self, action: int) -> tuple[float, bool, bool]:
        raise NotImplementedError

    def _frame(self) -> np.ndarray:
        raise NotImplementedError


class _ChainWalk(_Puzzle):
    def _begin(self) -> None:
        self._state = 1

    def _move(self, action: int) -> tuple[float, bool, bool]:
        self._state = min(max(self._state + (1 if action else -1), 0), self.size - 1)
        reward = 1.0 if self._state == self.size - 1 else 1 / self.size if self._state == 0 else 0.0
        # The features hold no clock, so the time limit cuts the episode off rather than ends it.
        return reward, False, self._length + 1 == self.size + 9

    def _frame(self) -> np.ndarray:
        return (np.arange(self.size) <= self._state).astype(np.float32)[None]


class _DeepSeaDive(_Puzzle):
    def __init__(self, size: int, right: np.ndarray) -> None:
        super().__init__(size, size * size)
        self._right = right

    def finish(self) -> dict[str, float]:
        return super().finish() | {"left_diagonal": int(self._strayed)}

    def _begin(self) -> None:
        self._column, self._strayed = 0, False

    def _move(self, action: int) -> tuple[float, bool, bool]:
        reward = 0.0
        if action == self._right[self._length, self._column]:
            reward = (self._column == self.size - 1) - 0.01 / self.size
            self._column = min(self._column + 1, self.size - 1)
        else:
            self._column, self._strayed = max(self._column - 1, 0), True
        return reward, self._length + 1 == self.size, False

    def _frame(self) -> np.ndarray:
        frame = np.zeros((1, self.size * self.size), np.float32)
        if self._length < self.size:
            frame[0, self._length * self.size + self._column] = 1
        return frame


@checked
class Chain:
    """N states in a row, starting in the second, for N + 9 steps, with thermometer features.

    Each step that ends in the first state pays 1/N, and each that ends in the last pays 1. The best return is 12.
    """

    size: Annotated[Count, Field(ge=3, le=10_000)]

    def environment(self, traffic_seed: int) -> _Puzzle:
        return _ChainWalk(self.size, self.size)


@checked
class DeepSea:
    """bsuite's N×N grid, one row down per step. Going right costs 0.01/N, and pays 1 in the last column.

    `traffic_seed` decides which action means right in each cell. The best return is 0.99.
    """

    size: Annotated[Count, Field(le=200)]

    def environment(self, traffic_seed: int) -> _Puzzle:
        return _DeepSeaDive(self.size, np.random.default_rng(traffic_seed).integers(2, size=(self.size, self.size)))


def solved_at(rows: Iterable[Mapping[str, Any]], size: int) -> int | None:
    """The episode in which a deep-sea run's metrics meet bsuite's rule, if they do.

    The share of training episodes so far that left the diagonal must fall below 0.9 before `episode_limit`.
    """
    strayed = 0
    for row in rows:
        if row["kind"] == "train" and row["episode"] < episode_limit(size):
            strayed += row["left_diagonal"]
            if strayed < 0.9 * row["episode"]:
                return row["episode"]
    return None


def episode_limit(size: int) -> int:
    return min(10_000, 2**size + 100)
