"""What environments and agents exchange. `n` is the number of controlled signals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Final, Protocol

import numpy as np

# The columns of a `movement` frame that come before its description of the greens. Policies store these names, so a
# column that changes its meaning needs a new one.
MOVEMENT_COLUMNS = (
    *(f"{measure}_{band}" for measure in ("vehicles", "speeds") for band in range(6)),
    *("wait", "pending", "inside", "blocking", "exit", "around", "flow", "age"),
    *("permissive", "protected", "lanes", "tight", "red_ahead"),
)
MOVEMENT_FEATURES = len(MOVEMENT_COLUMNS)
PRETRAINED: Final = "pretrained"  # names the shipped policy wherever a path to one can stand
FIRST_TRAFFIC_SEED = 100  # of training; those below are kept for final testing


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
    stacks: tuple[np.ndarray, ...] = ()  # the latest few of each of `frames`; FrameStacks fills them in
    index: int = 0  # the steps before it in its episode; FrameStacks counts them
    worker: int = 0  # tells apart the episodes that are under way at the same time

    @property
    def observation(self) -> np.ndarray:
        """float32 [n, frames, ...] in the agent's own abstraction, the newest frame last."""
        return self.stacks[0]

    @property
    def last(self) -> bool:
        return self.terminal or self.truncated

    @property
    def forced(self) -> bool:
        """Whether every signal has only one legal action."""
        return np.count_nonzero(self.legal) == len(self.legal)

    def reward_by_part(self, parts: int) -> np.ndarray:
        """float [n, parts]: by movement if there are that many, and otherwise in even shares."""
        if self.parts is not None and self.parts.shape[1] == parts:
            return self.parts
        return self.reward[:, None].repeat(parts, axis=1) / parts


@dataclass(frozen=True)
class View:
    """The form in which one abstraction shows the state."""

    shape: tuple[int, ...]  # of one signal's frame
    frames: int  # how many are stacked
    sparse: bool = False  # mostly zeros, so worth storing as a list of cells

    @property
    def stacked(self) -> tuple[int, ...]:
        """The shape of one signal's observation."""
        return (self.frames, *self.shape)


class FrameStacks:
    """Follows one episode at a time, and gives each step its stacks. An episode starts with copies of its first."""

    def __init__(self, views: Sequence[View]) -> None:
        self._depths = [view.frames for view in views]
        self._stacks: tuple[np.ndarray, ...] = ()
        self._index = 0

    def fill(self, step: Step) -> Step:
        step.index = self._index = 0 if step.first else self._index + 1
        if step.first:
            pairs = zip(step.frames, self._depths, strict=True)
            self._stacks = tuple(frame[:, None].repeat(depth, axis=1) for frame, depth in pairs)
        else:
            older = zip(self._stacks, step.frames, strict=True)
            self._stacks = tuple([np.concatenate([stack[:, 1:], frame[:, None]], axis=1) for stack, frame in older])
        step.stacks = self._stacks
        return step


@dataclass(frozen=True, eq=False)
class Layout:
    """What stays the same throughout an episode. Signals are in the order of a step's first axis."""

    signals: tuple[str, ...]  # their ids
    legal: np.ndarray  # bool [n, most actions]: the actions that a signal has at all
    movements: np.ndarray  # int [n, most movements, most actions]: 0 stop, 1 permissive, 2 protected; -1 pads
    feeds: np.ndarray  # bool [n, n]: traffic that leaves signal i can reach j without passing another of the n
    positions: np.ndarray  # float [n, 2], in metres east and north

    @classmethod
    def alone(cls, actions: int) -> Layout:
        """Of a task that has one decision maker and no roads."""
        nothing = np.zeros((1, 0, actions), int), np.zeros((1, 1), bool), np.zeros((1, 2))
        return cls(("agent",), np.ones((1, actions), bool), *nothing)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """bool [n, n]: one of the two feeds the other."""
        return self.feeds | self.feeds.T


class Task(Protocol):
    """What an agent may read of its environment. On traffic there is also `roads`."""

    @property
    def views(self) -> Sequence[View]:
        """The agent's own, then its source's, then that one's source's."""

    @property
    def actions(self) -> Sequence[Sequence[str]]:
        """For each signal, a description of each of its actions."""

    @property
    def layout(self) -> Layout: ...


class Environment(Task, Protocol):
    def reset(self, seed: int, *, evaluation: bool = False, output: Path | None = None) -> Step:
        """Start the episode that `seed` determines. `output` is a folder in which to keep the simulator's files."""

    def step(self, requests: np.ndarray) -> Step:
        """Carry out one decision, int [n], for all signals. An illegal request is replaced by a legal action."""

    def finish(self) -> dict[str, float]:
        """End the episode and give its measures, among them `return` and `length`."""

    def close(self) -> None: ...


type Act = Callable[[Step], np.ndarray]
"""The action requested for each signal, int [n]. It sees every step of one episode but the last, in order."""


class Agent(Protocol):
    """A rule needs no more than this. Any agent may list in `needs` what it reads of the snapshots."""

    def start(self, env: Any, rng: np.random.Generator) -> Act:
        """Play one episode as well as it can, and learn nothing from it. `env` is a Task."""


class Learner(Agent, Protocol):
    """What `build(env, ...)` of an agent's class returns; docs/learner.md explains each member.

    It may also have `report()`, whose numbers are logged with the episode that has just ended; `updates`, a count;
    and `cost()`, for a sweep's estimates.
    """

    @property
    def policy(self) -> Any:
        """Holds all that `start` needs, and has `state_dict` and `load_state_dict`, as an nn.Module does."""

    def explore(self, env: Any, rng: np.random.Generator, step: Step) -> np.ndarray:
        """The requests for a step of training. `rng` is the episode's; all else that it remembers is in `state`."""

    def learn(self, before: Step, after: Step) -> None:
        """Takes each transition of training. Those of different workers may come in any order."""

    def state(self) -> dict[str, Any]:
        """Everything that training has changed, as tensors, arrays, numbers and strings in lists and dicts."""

    def restore(self, state: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Cost:
    """What a learner needs beyond one copy of its policy, roughly."""

    state_bytes: int
    update_flops: int
    updates_per_step: float


class Controller(Protocol):
    """An agent in one episode, fed straight from the environment."""

    def act(self, step: Step) -> np.ndarray: ...
