"""Which of the replay's slots hold a complete transition, and how they are drawn."""

from typing import Any

import numpy as np
import torch


class Uniform:
    def __init__(self, slots: int) -> None:
        self.count = 0
        self._members = np.zeros(slots, np.int64)
        self._places = np.full(slots, -1)

    @property
    def members(self) -> np.ndarray:
        return self._members[: self.count]

    def add(self, slot: int) -> None:
        self._members[self.count], self._places[slot] = slot, self.count
        self.count += 1

    def discard(self, slot: int) -> None:
        place = self._places[slot]
        if place >= 0:
            self.count -= 1
            last = self._members[place] = self._members[self.count]
            self._places[last], self._places[slot] = place, -1

    def draw(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
        """Slots, with replacement, and their importance weights if they differ."""
        return self._members.take((rng.random(size) * self.count).astype(np.intp)), None

    def state(self) -> dict[str, Any]:
        return {"members": torch.from_numpy(self.members)}

    def restore(self, state: dict[str, Any]) -> None:
        self.count = len(state["members"])
        self._members[: self.count] = state["members"].numpy()
        self._places[self.members] = np.arange(self.count)


class Prioritized(Uniform):
    """In proportion to |error| ** exponent (Schaul et al., 2016). A new transition gets the highest priority so far."""

    def __init__(self, slots: int, exponent: float, importance_exponent: float) -> None:
        super().__init__(slots)
        self._exponent, self._importance_exponent = exponent, importance_exponent
        self._highest = 1.0
        # Two levels, a block and then a slot within it, let a whole batch be drawn with a few array operations.
        self._width = int(slots**0.5 / 4) + 1
        self._blocks = np.zeros((slots // self._width + 1, self._width))
        self._priorities = self._blocks.reshape(-1)
        self._totals = np.zeros(len(self._blocks))

    def add(self, slot: int) -> None:
        super().add(slot)
        self._set(slot, self._highest)

    def discard(self, slot: int) -> None:
        super().discard(slot)
        self._set(slot, 0.0)

    def reprioritize(self, slots: np.ndarray, errors: np.ndarray) -> None:
        priorities = (errors.astype(float) + 1e-6) ** self._exponent
        self._highest = max(self._highest, float(priorities.max()))
        self._set(slots, priorities)

    def draw(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
        outer = self._totals.cumsum()
        blocks = outer.searchsorted(rng.random(size) * outer[-1], side="right")
        inner = self._blocks[blocks].cumsum(axis=1)
        slots = blocks * self._width + (inner <= rng.random((size, 1)) * inner[:, -1:]).sum(axis=1)
        priorities = self._priorities[slots]
        return slots, ((priorities / priorities.min()) ** -self._importance_exponent).astype(np.float32)

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "priorities": torch.from_numpy(self._priorities[self.members]),
            "highest": self._highest,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._highest = state["highest"]
        self._priorities[self.members] = state["priorities"].numpy()
        self._totals = self._blocks.sum(axis=1)

    def _set(self, slots: Any, priorities: Any) -> None:
        self._priorities[slots] = priorities
        blocks = slots // self._width
        self._totals[blocks] = self._blocks[blocks].sum(axis=-1)
