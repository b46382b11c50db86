"""Q = f + a frozen term, and the greedy policy that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tlcrl.agents.dqn.storage import to_device
from tlcrl.agents.networks.layers import Layer
from tlcrl.interface import Step, View


@dataclass(frozen=True)
class QFunction:
    """`stacks` are the observations in its own abstraction, then its source's, then that one's source's."""

    network: Layer
    heads: int
    prior: Layer | None = None
    prior_scale: float = 0.0
    source: QFunction | None = None
    source_scale: float = 1.0  # converts the source's values to this reward scale

    def frozen(self, stacks: Sequence[Tensor]) -> Tensor | None:
        """The part that is never trained: [n, heads or 1, parts, actions]."""
        total = None if self.prior is None else self.prior.forward(stacks[0]) * self.prior_scale
        if self.source is not None:
            values = self.source.values(stacks[1:], self.source.frozen(stacks[1:]))
            reused = values.mean(dim=1, keepdim=True) if self.source.heads > 1 else values
            reused = reused if self.source_scale == 1 else reused * self.source_scale
            if reused.shape[2] != self.network.parts:
                reused = reused.sum(dim=2, keepdim=True)
                reused = reused * self.network.shares(stacks[0]) if self.network.parts > 1 else reused  # type: ignore[operator]
            total = reused if total is None else total + reused
        return total

    def values(self, stacks: Sequence[Tensor], frozen: Tensor | None) -> Tensor:
        """[n, heads, parts, actions]."""
        learned = self.network.forward(stacks[0])
        return learned if frozen is None else learned + frozen


class FrameStacks:
    """The last few frames of each view. An episode starts with its first frame repeated."""

    def __init__(self, views: Sequence[View], device: torch.device) -> None:
        self._depths, self._device = [view.frames for view in views], device
        self._stacks: list[np.ndarray] = []

    def push(self, step: Step) -> None:
        if step.first:
            self._stacks = [
                f[:, None].repeat(depth, axis=1) for f, depth in zip(step.frames, self._depths, strict=True)
            ]
        else:
            pairs = zip(self._stacks, step.frames, strict=True)
            self._stacks = [np.concatenate([stack[:, 1:], frame[:, None]], axis=1) for stack, frame in pairs]

    def tensors(self) -> list[Tensor]:
        """Each [n, frames, ...]."""
        return [to_device(stack, self._device) for stack in self._stacks]


def legal_values(values: Tensor, legal: np.ndarray) -> np.ndarray:
    """The parts' sums [n, heads, actions] on the host, with -inf for illegal actions."""
    return np.where(legal[:, None], np.add.reduce(values.cpu().numpy(), axis=2), -np.inf)


class Vote:
    """The greedy policy for one episode: the action that most heads prefer, with ties broken at random."""

    def __init__(self, q: QFunction, stacks: FrameStacks, rng: np.random.Generator) -> None:
        self._q, self._stacks, self._rng = q, stacks, rng

    def act(self, step: Step) -> np.ndarray:
        self._stacks.push(step)
        if step.forced:
            return step.legal.argmax(axis=1)
        stacks = self._stacks.tensors()
        preferred = legal_values(self._q.values(stacks, self._q.frozen(stacks)), step.legal).argmax(axis=2)
        if self._q.heads == 1:
            return preferred[:, 0]
        votes = (preferred[..., None] == np.arange(step.legal.shape[1])).sum(axis=1)
        return (votes + self._rng.random(votes.shape)).argmax(axis=1)
