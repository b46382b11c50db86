"""Q = f + a frozen term, and the greedy policy that follows from it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from tlcrl.agents.networks.scorer import Scorer
from tlcrl.agents.storage import to_device
from tlcrl.interface import Step


class QFunction(nn.Module):
    """`stacks` are the observations in its own abstraction, then its source's, then that one's source's."""

    def __init__(
        self, network: Scorer, prior: Scorer | None, prior_scale: float, reward_scale: float, source: QFunction | None
    ) -> None:
        super().__init__()
        self.network, self.prior = network, prior
        self._prior_scale, self.reward_scale = prior_scale, reward_scale
        self._sources = (source,) if source else ()  # in a tuple, as a source is stored apart from these weights
        self.has_frozen = bool(prior or source)

    def frozen(self, stacks: Sequence[Tensor]) -> Tensor | None:
        """The part that is never trained: [n, heads or 1, parts, actions]."""
        total = None if self.prior is None else self.prior(stacks[0]) * self._prior_scale
        for source in self._sources:
            reused = source(stacks[1:] or stacks).mean(dim=1, keepdim=True) * (self.reward_scale / source.reward_scale)
            if reused.shape[2] != self.network.parts:
                reused = reused.sum(dim=2, keepdim=True)
                if self.network.parts > 1:
                    reused = reused * self.network.shares(stacks[0])
            total = reused if total is None else total + reused
        return total

    def forward(self, stacks: Sequence[Tensor], frozen: Tensor | None = None) -> Tensor:
        """[n, heads, parts, actions]. `frozen` spares it computing that part again."""
        learned = self.network(stacks[0])
        if not self.has_frozen:
            return learned
        return learned + (self.frozen(stacks) if frozen is None else frozen)

    def legal_values(self, step: Step, device: torch.device, frozen: Tensor | None = None) -> np.ndarray:
        """The parts' sums [n, heads, actions] on the host, with -inf for illegal actions."""
        with torch.inference_mode():
            values = self.forward([to_device(stack, device) for stack in step.stacks], frozen)
        return np.where(step.legal[:, None], np.add.reduce(values.cpu().numpy(), axis=2), -np.inf)


def vote(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For values [n, heads, actions], the action that most heads prefer, with ties broken at random."""
    preferred = values.argmax(axis=2)
    if values.shape[1] == 1:
        return preferred[:, 0]
    votes = (preferred[..., None] == np.arange(values.shape[2])).sum(axis=1)
    return (votes + rng.random(votes.shape)).argmax(axis=1)
