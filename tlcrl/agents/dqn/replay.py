"""The replay memory. A slot holds one signal's state at one step, and the transition that starts there."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tlcrl.agents.dqn.hyperparameters import Hyperparameters
from tlcrl.agents.dqn.sampling import Prioritized, Uniform
from tlcrl.agents.storage import Observations, Table, new_store
from tlcrl.interface import Step, View

_PENALTY = np.array([-np.inf, 0], np.float32)  # for an illegal action and a legal one
_TABLES = ("action", "reward", "discount", "mask", "illegal", "frozen")


@dataclass(slots=True)
class _Unfinished:
    """A transition that is still collecting rewards."""

    step: int
    action: int
    decisions: int  # still to come before it ends
    reward: Any = 0.0  # an array [parts, 1] if there are several, or a list of that shape
    discount: float = 1.0


@dataclass(slots=True)
class _Episode:
    """One that is under way. Steps are numbered in the order in which the replay got them, from any episode."""

    latest: int
    stack: list[int]  # the steps whose frames make up its latest observation
    deciding: list[bool]  # for each signal, whether a transition starts at that step
    unfinished: list[list[_Unfinished]]


class Replay:
    """A ring of steps, each with a slot per signal. Frames are stored once and stacked when read.

    Tables by slot, which broadcast against values of K heads, P parts and A actions:
        action [1, 1, 1]; reward [1, P, 1]; discount [1, 1, 1]; mask [K, 1, 1]   of the transition
        illegal [1, 1, A], 0 or -inf; frozen [K, P, A]                           of the state

    Signals are drawn in groups: one by one, or all together. The sampler holds the first slot of each group.
    """

    def __init__(
        self,
        view: View,
        shape: tuple[int, int, int, int],
        group: int,
        settings: Hyperparameters,
        masks: np.random.Generator,
        device: torch.device,
    ) -> None:
        """`shape` is signals, heads, parts and actions. `masks` is the random stream for the bootstrap masks."""
        self._signals, self._heads, self._parts, actions = shape
        self._settings, self._masks, self._depth, self.group = settings, masks, view.frames, group
        self._rows = max(settings.transitions(self._signals) // self._signals, settings.n_step) + view.frames
        self.slots = slots = self._rows * self._signals
        self._frames = new_store(slots, view.shape, device, sparse=view.sparse)
        self.action, self.illegal = Table((slots, 1, 1, 1), device, np.int64), Table((slots, 1, 1, actions), device)
        self.reward, self.discount = Table((slots, 1, self._parts, 1), device), Table((slots, 1, 1, 1), device)
        self.mask = Table((slots, self._heads, 1, 1), device)
        self.frozen = Table((slots, self._heads, self._parts, actions), device)
        self.next = np.zeros(slots, np.int64)  # the slot of the state in which the transition ends
        self.has_choice = np.zeros(slots, bool)  # whether any signal of its group has more than one legal action
        self._stacks = np.zeros((slots, view.frames), np.int64)
        self.sampler = (
            Uniform(slots)
            if settings.priority_exponent is None
            else Prioritized(slots, settings.priority_exponent, settings.importance_exponent)
        )
        self._places = np.arange(self._signals)[:, None]
        self._steps = 0
        self._reach = view.frames - 1  # the most steps by which a stack has reached back
        self._oldest = 0  # the first step whose frames are all sure to be there still
        self._episodes: dict[int, _Episode] = {}

    def add(self, step: Step, frozen: Tensor | None) -> slice:
        """Store the step's state and give its slots."""
        now, signals = self._steps, self._signals
        slots = self._slots_at(now)
        if step.first:
            self._episodes[step.worker] = _Episode(now, [now] * self._depth, [], [[] for _ in range(signals)])
        episode = self._episodes[step.worker]
        episode.stack = [*episode.stack[1:], now]
        self._reach = max(self._reach, now - episode.stack[0])
        self._expire(now - self._rows + self._reach + 1)

        self._frames.write(slots, step.frames[0])
        self._stacks[slots] = self._places + [past % self._rows * signals for past in episode.stack]
        self.illegal.write(slots, _PENALTY.take(step.legal[:, None, None]))
        has_choice = [legal.count(True) > 1 for legal in step.legal.tolist()]
        if self.group > 1:
            has_choice = [any(has_choice)] * signals
        self.has_choice[slots] = has_choice
        if frozen is not None:
            self.frozen.write(slots, frozen)
        deciding = has_choice if self._settings.fold_forced else [True] * signals
        if not step.first:
            self._collect(episode, step, deciding)
        episode.latest, episode.deciding = now, deciding
        self._steps += 1
        return slots

    def whole_groups(self, firsts: np.ndarray) -> np.ndarray:
        """All slots of the groups that begin at `firsts`."""
        return firsts if self.group == 1 else (firsts[:, None] + np.arange(self.group)).ravel()

    def observations(self, slots: np.ndarray) -> Observations:
        """[batch, frames, ...], the newest frame last."""
        return self._frames.read(self._stacks.take(slots, axis=0))

    def state(self) -> dict[str, Any]:
        used = slice(min(self._steps, self._rows) * self._signals)
        return {
            "counters": (self._steps, self._reach, self._oldest),
            "frames": self._frames.state(used),
            "tables": {name: getattr(self, name).saved(used) for name in _TABLES},
            "next": torch.from_numpy(self.next[used]),
            "stacks": torch.from_numpy(self._stacks[used]),
            "sampler": self.sampler.state(),
            "episodes": {worker: asdict(episode) for worker, episode in self._episodes.items()},
        }

    def restore(self, state: dict[str, Any]) -> None:
        used = slice(len(state["next"]))
        self._steps, self._reach, self._oldest = state["counters"]
        self._frames.restore(state["frames"])
        for name in _TABLES:
            getattr(self, name).write(used, state["tables"][name])
        has_choice = (state["tables"]["illegal"] == 0).sum((1, 2, 3)) > 1
        self.has_choice[used] = has_choice.view(-1, self.group).any(1).repeat_interleave(self.group).numpy()
        self.next[used], self._stacks[used] = state["next"].numpy(), state["stacks"].numpy()
        self.sampler.restore(state["sampler"])
        self._episodes = {worker: _Episode(**episode) for worker, episode in state["episodes"].items()}
        for episode in self._episodes.values():
            saved: Any = episode.unfinished
            episode.unfinished = [[_Unfinished(**transition) for transition in signal] for signal in saved]

    def _expire(self, oldest: int) -> None:
        """Give up the transitions that start before step `oldest`, as a frame of theirs may be overwritten now."""
        while self._oldest < min(oldest, self._steps):
            expiring = self._slots_at(self._oldest)
            for slot in range(expiring.start, expiring.stop, self.group):
                self.sampler.discard(slot)
            self._oldest += 1

    def _collect(self, episode: _Episode, step: Step, deciding: list[bool]) -> None:
        """Transitions start and end only where a signal is `deciding`."""
        settings, last = self._settings, step.last
        gamma = 0.0 if step.terminal else settings.gamma ** (1 / settings.pace(step))
        rewards = step.reward.tolist() if self._parts == 1 else step.reward_by_part(self._parts)[..., None]
        for signal, (action, reward) in enumerate(zip(step.executed.tolist(), rewards, strict=True)):
            unfinished = episode.unfinished[signal]
            if episode.deciding[signal]:
                unfinished.append(_Unfinished(episode.latest, action, settings.n_step))
            for transition in unfinished:
                transition.reward = transition.reward + transition.discount * settings.reward_scale * reward
                transition.discount *= gamma
                transition.decisions -= deciding[signal]
            while unfinished and (last or not unfinished[0].decisions):
                self._complete(signal, unfinished.pop(0))

    def _complete(self, signal: int, transition: _Unfinished) -> None:
        if transition.step < self._oldest:
            return  # it took so long that its first state has been overwritten
        slot = transition.step % self._rows * self._signals + signal
        self.action.write(slot, transition.action)
        self.reward.write(slot, transition.reward)
        self.discount.write(slot, transition.discount)
        if self._heads > 1:
            self.mask.write(slot, self._masks.random((self._heads, 1, 1)) < self._settings.mask_probability)
        self.next[slot] = self._steps % self._rows * self._signals + signal
        if not signal % self.group:
            self.sampler.add(slot)

    def _slots_at(self, step: int) -> slice:
        start = step % self._rows * self._signals
        return slice(start, start + self._signals)
