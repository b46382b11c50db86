"""The loss of bootstrapped double DQN."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tlcrl.agents.networks.scorer import Scorer
from tlcrl.agents.storage import Observations


class Batch(NamedTuple):
    """B transitions. All but the observations broadcast against values [B, heads, parts, actions]."""

    observation: Observations
    action: Tensor
    reward: Tensor
    discount: Tensor
    frozen: Tensor | None
    mask: Tensor | None  # which heads may see the transition
    importance: Tensor | None
    future: Tensor  # the target network's values of the next state, with their frozen term
    next_illegal: Tensor
    # Double-Q asks the online network for the best next action. It need not where only one is legal.
    asked: Tensor | None  # the rows in question, if not all; the next two hold those rows alone
    next_observation: Observations | None
    next_frozen: Tensor | None


def best_actions(values: Tensor, illegal: Tensor) -> Tensor:
    """Each head's best legal action, which all its parts follow: [B, heads, parts, 1]."""
    if values.shape[2] == 1:
        return (values + illegal).argmax(3, keepdim=True)
    return (values.sum(2, keepdim=True) + illegal).argmax(3, keepdim=True).expand(-1, -1, values.shape[2], -1)


class TemporalDifference(nn.Module):
    """Each head's mean loss over the transitions that it may see, averaged over heads."""

    def __init__(self, network: Scorer, loss: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        """The loss; all values [B, heads, parts, actions]; the errors [B, heads, parts, 1]; and their weights."""
        judge = batch.future
        if batch.next_observation is not None:
            with torch.no_grad():
                online = self.network(batch.next_observation)
                online = online if batch.next_frozen is None else online + batch.next_frozen
            judge = online if batch.asked is None else judge.index_copy(0, batch.asked, online)
        best = batch.future.gather(3, best_actions(judge, batch.next_illegal))
        target = torch.addcmul(batch.reward, batch.discount, best)

        values = self.network.in_training(batch.observation)
        values = values if batch.frozen is None else values + batch.frozen
        error = values.gather(3, batch.action.expand_as(target)) - target
        if batch.mask is None:
            weight = torch.full_like(batch.discount, 1 / len(error))
        else:
            weight = batch.mask / (batch.mask.sum(0).clamp(min=1) * error.shape[1])
        weight = weight if batch.importance is None else weight * batch.importance
        return (self.loss(error) * weight).sum(), values, error, weight
