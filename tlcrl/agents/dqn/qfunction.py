"""Q = f + a frozen term, and the greedy policy that follows from it."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from tlcrl.agents.networks.scorer import Scorer


class QFunction(nn.Module):
    """`stacks` are the observations in its own abstraction, then its source's, then that one's source's."""

    def __init__(
        self,
        network: Scorer,
        prior: Scorer | None,
        prior_scale: float,
        reward_scale: float,
        source: QFunction | None,
        decide_every: float | None = None,
    ) -> None:
        super().__init__()
        self.network, self.prior = network, prior
        self._prior_scale, self.reward_scale, self.decide_every = prior_scale, reward_scale, decide_every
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

    def can_go_on_in(self, network: Scorer, reward_scale: float) -> bool:
        """Whether its weights would give the same values there."""
        own, other = (
            (type(each.module), {name: weight.shape for name, weight in each.state_dict().items()})
            for each in (self.network, network)
        )
        return own == other and reward_scale == self.reward_scale and not self.has_frozen

    def forward(self, stacks: Sequence[Tensor]) -> Tensor:
        """[n, heads, parts, actions]."""
        learned = self.network(stacks[0])
        return learned + self.frozen(stacks) if self.has_frozen else learned


def legal_values(values: Tensor, legal: np.ndarray) -> np.ndarray:
    """The parts' sums [n, heads, actions] on the host, with -inf for illegal actions."""
    return np.where(legal[:, None], np.add.reduce(values.cpu().numpy(), axis=2), -np.inf)


def vote(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For values [n, heads, actions], the action that most heads prefer, with ties broken at random."""
    preferred = values.argmax(axis=2)
    if values.shape[1] == 1:
        return preferred[:, 0]
    votes = (preferred[..., None] == np.arange(values.shape[2])).sum(axis=1)
    return (votes + rng.random(votes.shape)).argmax(axis=1)
