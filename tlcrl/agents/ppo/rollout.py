"""The steps that PPO collects between two rounds of updates, and the returns that follow from them."""

from typing import Any

import numpy as np
import torch

from tlcrl.agents.storage import Observations, new_store
from tlcrl.interface import Step, View

_NONE = -1


class Rollout:
    """A row for each state, in the order of arrival from any worker. Slot `row * n + signal` is one signal's state."""

    def __init__(self, view: View, shape: tuple[int, int, int], length: int, device: torch.device) -> None:
        """`shape` is signals, parts and actions. It is full after `length` transitions."""
        self._signals, parts, actions = shape
        self._view, self._device, self._length = view, device, length
        rows = 2 * length  # each transition may be the first of an episode
        self.legal = np.zeros((rows, self._signals, actions), bool)
        self.action = np.zeros((rows, self._signals), np.int64)
        self._reward = np.zeros((rows, self._signals, parts), np.float32)
        self._next = np.full(rows, _NONE)  # the row in which the transition from here ends
        self._terminal = np.zeros(rows, bool)
        self.clear()

    @property
    def is_full(self) -> bool:
        return self._transitions >= self._length

    def clear(self) -> None:
        self.rows = self._transitions = 0
        self._latest: dict[int, int] = {}  # each worker's row
        slots = len(self._next) * self._signals
        self._store = new_store(slots, self._view.stacked, self._device, sparse=self._view.sparse)

    def add(self, before: Step, after: Step) -> None:
        row = self._keep(before) if before.first or before.worker not in self._latest else self._latest[before.worker]
        self.action[row], self._reward[row] = after.executed, after.reward_by_part(self._reward.shape[2])
        self._next[row] = self._latest[after.worker] = self._keep(after)
        self._transitions += 1

    def observations(self, slots: np.ndarray) -> Observations:
        return self._store.read(slots)

    def deciding(self) -> np.ndarray:
        """bool [rows, n]: whether the signal had a choice."""
        return self.legal[: self.rows].sum(axis=2) > 1

    def returns(self, values: np.ndarray, gamma: float, trace: float, scale: float) -> tuple[np.ndarray, np.ndarray]:
        """The λ-returns [rows, n, parts] for `values` of that shape, and bool [rows, n]: which are to be learned from.

        Only states with a choice have a value or count as a step of the trace, so a yellow light neither adds an
        estimate nor shortens the horizon. A decision whose episode is cut off before the next one has no return.
        """
        deciding = self.deciding()
        returns, usable = np.zeros_like(values), np.zeros_like(deciding)
        ends = self._terminal[: self.rows]
        # What a state is worth to the transition that ends in it, and whether anything is known of that.
        worth, known = values * ~ends[:, None, None], deciding | ends[:, None]
        for row in (self._next[: self.rows] != _NONE).nonzero()[0][::-1].tolist():
            following = self._next[row]
            returns[row] = scale * self._reward[row] + gamma * worth[following]
            usable[row] = deciding[row] & known[following]
            share = np.where(deciding[row], trace * known[following], 1)[:, None]
            worth[row] += share * (returns[row] - worth[row])
            known[row] |= known[following]
        return returns, usable

    def state(self) -> dict[str, Any]:
        return {
            "counters": (self.rows, self._transitions, dict(self._latest)),
            "arrays": [array[: self.rows].copy() for array in self._arrays()],
            "store": self._store.state(slice(self.rows * self._signals)),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.rows, self._transitions, self._latest = state["counters"]
        for array, saved in zip(self._arrays(), state["arrays"], strict=True):
            array[: self.rows] = saved
        self._store.restore(state["store"])

    def _keep(self, step: Step) -> int:
        row = self.rows
        self._store.write(slice(row * self._signals, (row + 1) * self._signals), step.observation)
        self.legal[row], self._terminal[row], self._next[row] = step.legal, step.terminal, _NONE
        self.rows += 1
        return row

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.legal, self.action, self._reward, self._next, self._terminal
