"""The replay memory. A slot holds one signal's state at one step, and the transition that starts there."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tlcrl.agents.dqn.hyperparameters import Hyperparameters
from tlcrl.agents.dqn.sampling import Prioritized, Uniform
from tlcrl.agents.dqn.storage import DenseStore, Observation, SparseStore, Table
from tlcrl.interface import Step, View

_PENALTY = np.array([-np.inf, 0], np.float32)  # for an illegal action and a legal one


@dataclass(slots=True)
class _Unfinished:
    """A transition that is still collecting rewards."""

    step: int
    action: int
    decisions: int  # still to come before it ends
    reward: Any = 0.0  # an array [parts, 1] if there are several
    discount: float = 1.0


class Replay:
    """A ring of steps, each with a slot per signal. Frames are stored once and stacked when read.

    Tables by slot, which broadcast against values of K heads, P parts and A actions:
        chosen [1, 1, A] one-hot; reward [1, P, 1]; discount [1, 1, 1]; mask [K, 1, 1]   of the transition
        illegal [1, 1, A], 0 or -inf; frozen [K, P, A]                                   of the state
    """

    def __init__(
        self,
        view: View,
        shape: tuple[int, int, int, int],
        settings: Hyperparameters,
        masks: np.random.Generator,
        device: torch.device,
    ) -> None:
        """`shape` is signals, heads, parts and actions. `masks` is the random stream for the bootstrap masks."""
        self._signals, self._heads, self._parts, actions = shape
        self._settings, self._masks, self._depth = settings, masks, view.frames
        self._rows = max(settings.replay_size // self._signals, settings.n_step) + view.frames
        self.slots = slots = self._rows * self._signals
        self._frames = (SparseStore if view.sparse else DenseStore)(slots, view, device)
        self.chosen, self.illegal = Table((slots, 1, 1, actions), device), Table((slots, 1, 1, actions), device)
        self.reward, self.discount = Table((slots, 1, self._parts, 1), device), Table((slots, 1, 1, 1), device)
        self.mask = Table((slots, self._heads, 1, 1), device)
        self.frozen = Table((slots, self._heads, self._parts, actions), device)
        self.next = np.zeros(slots, np.int64)  # the slot of the state in which the transition ends
        self.has_choice = np.zeros(slots, bool)  # whether more than one action is legal
        self._stacks = np.zeros((slots, view.frames), np.int64)
        self.sampler = (
            Uniform(slots)
            if settings.priority_exponent is None
            else Prioritized(slots, settings.priority_exponent, settings.importance_exponent)
        )
        self._one_hots = np.eye(actions, dtype=np.float32)
        self._steps = 0
        self._unfinished: list[list[_Unfinished]] = [[] for _ in range(self._signals)]
        self._was_deciding = [False] * self._signals

    def add(self, step: Step, frozen: Tensor | None) -> slice:
        """Store the step's state and give its slots."""
        slots = self._slots_at(self._steps)
        expiring = self._slots_at(self._steps + self._depth - 1)  # their oldest frame is about to be overwritten
        for slot in range(expiring.start, expiring.stop):
            self.sampler.discard(slot)
        self._frames.write(slots, step.frames[0])
        self.illegal.write(slots, _PENALTY.take(step.legal[:, None, None]))
        self.has_choice[slots] = has_choice = [legal.count(True) > 1 for legal in step.legal.tolist()]
        deciding = has_choice if self._settings.fold_forced else [True] * self._signals
        if frozen is not None:
            self.frozen.write(slots, frozen)
        own = np.arange(slots.start, slots.stop)
        if step.first:
            self._stacks[slots] = own[:, None]
            self._unfinished = [[] for _ in range(self._signals)]
        else:
            self._stacks[slots, :-1] = self._stacks[self._slots_at(self._steps - 1), 1:]
            self._stacks[slots, -1] = own
            self._collect(step, deciding)
        self._was_deciding = deciding
        self._steps += 1
        return slots

    def observations(self, slots: np.ndarray) -> Observation:
        """[batch, frames, ...], the newest frame last."""
        return self._frames.read(self._stacks.take(slots, axis=0))

    def state(self) -> dict[str, Any]:
        used = slice(min(self._steps, self._rows) * self._signals)
        return {
            "steps": self._steps,
            "frames": self._frames.state(used),
            "tables": {name: table.saved(used) for name, table in self._tables().items()},
            "next": torch.from_numpy(self.next[used]),
            "stacks": torch.from_numpy(self._stacks[used]),
            "sampler": self.sampler.state(),
            "was_deciding": self._was_deciding,
            "unfinished": [
                [(t.step, t.action, t.decisions, np.asarray(t.reward).tolist(), t.discount) for t in ts]
                for ts in self._unfinished
            ],
        }

    def restore(self, state: dict[str, Any]) -> None:
        used = slice(len(state["next"]))
        self._steps, self._was_deciding = state["steps"], state["was_deciding"]
        self._frames.restore(state["frames"])
        for name, table in self._tables().items():
            table.write(used, state["tables"][name])
        self.has_choice[used] = ((state["tables"]["illegal"] == 0).sum((1, 2, 3)) > 1).numpy()
        self.next[used], self._stacks[used] = state["next"].numpy(), state["stacks"].numpy()
        self.sampler.restore(state["sampler"])
        self._unfinished = [
            [_Unfinished(step, action, left, np.array(reward), discount) for step, action, left, reward, discount in ts]
            for ts in state["unfinished"]
        ]

    def _collect(self, step: Step, deciding: list[bool]) -> None:
        """Transitions start and end only where a signal is `deciding`."""
        settings, last = self._settings, step.last
        gamma = 0.0 if step.terminal else settings.gamma
        rewards = step.reward.tolist() if self._parts == 1 or step.parts is None else step.parts[..., None]
        for signal, (action, reward) in enumerate(zip(step.executed.tolist(), rewards, strict=True)):
            unfinished = self._unfinished[signal]
            if self._was_deciding[signal]:
                unfinished.append(_Unfinished(self._steps - 1, action, settings.n_step))
            for transition in unfinished:
                transition.reward = transition.reward + transition.discount * settings.reward_scale * reward
                transition.discount *= gamma
                transition.decisions -= deciding[signal]
            while unfinished and (last or not unfinished[0].decisions):
                self._complete(signal, unfinished.pop(0))

    def _complete(self, signal: int, transition: _Unfinished) -> None:
        if transition.step + self._rows - self._depth < self._steps:
            return  # it took so long that its first state has been overwritten
        slot = self._slots_at(transition.step).start + signal
        self.chosen.write(slot, self._one_hots[transition.action])
        self.reward.write(slot, transition.reward)
        self.discount.write(slot, transition.discount)
        if self._heads > 1:
            self.mask.write(slot, self._masks.random((self._heads, 1, 1)) < self._settings.mask_probability)
        self.next[slot] = self._slots_at(self._steps).start + signal
        self.sampler.add(slot)

    def _slots_at(self, step: int) -> slice:
        start = step % self._rows * self._signals
        return slice(start, start + self._signals)

    def _tables(self) -> dict[str, Table]:
        return {name: getattr(self, name) for name in ("chosen", "reward", "discount", "mask", "illegal", "frozen")}
