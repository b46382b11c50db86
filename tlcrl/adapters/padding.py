"""Fills the spaces of a map up to set sizes, so that one model fits several maps."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.interface import Layout
from tlcrl.traffic.abstractions import Queue, QueuePhase
from tlcrl.traffic.movement import Movements


def padded(array: np.ndarray, shape: tuple[int, ...], fill: Any = 0) -> np.ndarray:
    """Always a copy, which a wrapper may change in place."""
    result = np.full(shape, fill, array.dtype)
    result[tuple(map(slice, array.shape))] = array
    return result


class Padding:
    def __init__(self, env: Any, abstraction: Any, wanted: Mapping[str, int]) -> None:
        layout, view = env.layout, env.views[0]
        sizes = dict(zip(("signals", "movements", "greens"), layout.movements.shape, strict=True))
        sizes["lanes"] = lanes = env.roads.incoming_lanes.shape[1] if hasattr(env, "roads") else 0
        for name, size in wanted.items():
            if name not in sizes:
                raise UserError(f"pad: {name!r} should be one of {', '.join(sizes)}")
            if not isinstance(size, int | np.integer) or size < sizes[name]:
                raise UserError(f"pad: {name}={size!r} should be a whole number, and this map needs {sizes[name]}")
        signals, movements, greens, more_lanes = map(int, (sizes | dict(wanted)).values())

        added = signals - len(layout.signals)
        self.layout = Layout(
            (*layout.signals, *[""] * added),
            padded(layout.legal, (signals, greens)),
            padded(layout.movements, (signals, movements, greens), fill=-1),
            padded(layout.feeds, (signals, signals)),
            padded(layout.positions, (signals, 2)),
        )
        own_counts = [*map(len, env.actions), *[1] * added]
        self.action_counts = [greens] * signals if "greens" in wanted else own_counts

        self._gap = (0, 0)  # where to insert columns, and how many; all other padding is at the end of an axis
        self.shape: tuple[int, ...] = view.stacked
        if isinstance(abstraction, Movements):
            self.shape = (view.frames, movements, len(abstraction.features) + 3 * greens)
        elif isinstance(abstraction, Queue):
            self.shape = (view.frames, more_lanes + 2 * greens * isinstance(abstraction, QueuePhase))
            self._gap = (lanes, more_lanes - lanes)

    def observations(self, stacks: np.ndarray) -> np.ndarray:
        """[n, frames, ...] to [signals, *shape]."""
        place, count = self._gap
        stacks = np.insert(stacks, [place] * count, 0, axis=-1) if count else stacks
        return padded(stacks, (len(self.layout.signals), *self.shape))
