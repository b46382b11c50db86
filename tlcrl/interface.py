"""What environments and controllers exchange. `n` is the number of controlled signals."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

MOVEMENT_FEATURES = 25  # the columns of a `movement` frame that come before its description of the greens


@dataclass(slots=True)
class Step:
    """The state after a decision, or at the start of an episode."""

    frames: tuple[np.ndarray, ...]  # one float32 [n, ...] for each abstraction that the environment serves
    legal: np.ndarray  # bool [n, most actions]: what can be chosen now
    executed: np.ndarray  # int [n]: the action that was carried out, whatever was requested
    reward: np.ndarray  # float [n]
    first: bool = False
    terminal: bool = False  # nothing follows
    truncated: bool = False  # cut off, though more would follow
    snapshot: Any = None  # on traffic, the tlcrl.traffic.snapshot.Snapshot behind the frames
    parts: np.ndarray | None = None  # float [n, most movements]: the reward by movement, for abstraction=movement

    @property
    def last(self) -> bool:
        return self.terminal or self.truncated

    @property
    def forced(self) -> bool:
        """Whether every signal has only one legal action."""
        return np.count_nonzero(self.legal) == len(self.legal)


@dataclass(frozen=True)
class View:
    """The form in which one abstraction shows the state."""

    shape: tuple[int, ...]  # of one signal's frame
    frames: int  # how many are stacked
    sparse: bool = False  # mostly zeros, so worth storing as a list of cells


class Environment(Protocol):
    views: tuple[View, ...]
    actions: Sequence[Sequence[str]]  # for each signal, a description of each of its actions

    def reset(self, seed: int, *, evaluation: bool = False, output: Path | None = None) -> Step:
        """Start the episode that `seed` determines. `output` is a folder in which to keep the simulator's files."""

    def step(self, requests: np.ndarray) -> Step:
        """Carry out one decision, int [n], for all signals. An illegal request is replaced by a legal action."""

    def finish(self) -> dict[str, float]:
        """End the episode and give its measures, among them `return` and `length`."""

    def close(self) -> None: ...


class Controller(Protocol):
    """Decides for one episode. It sees every step but the last, in order."""

    def act(self, step: Step) -> np.ndarray:
        """The action requested for each signal, int [n]."""
