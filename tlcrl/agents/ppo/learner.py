"""PPO (Schulman et al., 2017) with action masks and generalised advantage estimation, for all signals at once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tlcrl.agents.descent import Descent
from tlcrl.agents.hyperparameters import Common
from tlcrl.agents.networks.scorer import Scorer
from tlcrl.agents.ppo.rollout import Rollout
from tlcrl.agents.storage import Observations, stored_bytes, to_device
from tlcrl.config.schema import Count, NonNegative, Positive, Share, checked
from tlcrl.interface import Act, Cost, Step, Task

_ILLEGAL = -1e9  # as a logit; -inf would make the entropy NaN
_DIAGNOSTICS = ("loss", "value_loss", "entropy", "kl")


@checked
class Ppo(Common):
    """PPO's `agent.*` keys. conf/agent/ppo.yaml holds their defaults."""

    rollout_steps: Count
    epochs: Count
    gae_lambda: Share
    clip: Positive
    value_weight: NonNegative
    entropy_weight: NonNegative
    standardise_by_signal: bool = False  # each signal's advantages by themselves, for signals with weights of their own
    draws_in_tests: bool = False  # evaluations draw from the policy, as training does

    def build(
        self,
        env: Task,
        device: torch.device,
        stream: Callable[[str], np.random.Generator],
        network: Any,
        optimiser: Any,
        loss: Any,
        compile_after: int | None,
    ) -> PpoLearner:
        scorer = Scorer(network, env, heads=2)
        scorer.silence()
        descent = Descent(Surrogate(scorer.to(device), self, loss), optimiser, self.max_grad_norm, compile_after)
        return PpoLearner(scorer, self, env, descent, stream("sampling"))


def policy_and_value(scores: Tensor, legal: Tensor) -> tuple[Tensor, Tensor]:
    """Log-probabilities [rows, actions] from the first head; values [rows, parts] from the second head's legal mean."""
    logits = torch.where(legal, scores[:, 0].sum(1), _ILLEGAL)
    return logits.log_softmax(1), (scores[:, 1] * (legal / legal.sum(1, keepdim=True))[:, None]).sum(2)


def _draw(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From the policy: the largest logit, after Gumbel noise."""
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


class Surrogate(nn.Module):
    """The clipped objective, the critic's loss and the entropy bonus."""

    def __init__(self, network: Scorer, settings: Ppo, loss: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.network, self.loss = network, loss
        self.clip, self.value_weight, self.entropy_weight = (
            settings.clip,
            settings.value_weight,
            settings.entropy_weight,
        )

    def forward(
        self,
        x: Observations,
        legal: Tensor,
        action: Tensor,
        old: Tensor,
        advantage: Tensor,
        returns: Tensor,
        usable: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """`old` is the action's log-probability when it was taken. Gives the loss and a vector of diagnostics."""
        log_policy, value = policy_and_value(self.network.in_training(x), legal)
        change = log_policy.gather(1, action[:, None])[:, 0] - old
        ratio = change.exp()
        gain = torch.minimum(ratio * advantage, ratio.clamp(1 - self.clip, 1 + self.clip) * advantage)
        entropy = -(log_policy.exp() * log_policy).sum(1)
        value_loss = self.loss(value - returns).sum(1)
        each = value_loss * self.value_weight - entropy * self.entropy_weight - gain
        weight = usable / usable.sum()
        with torch.no_grad():
            diagnostics = torch.stack([each, value_loss, entropy, ratio - 1 - change]) @ weight
        return each @ weight, diagnostics


class PpoLearner:
    def __init__(self, policy: Scorer, settings: Ppo, env: Task, descent: Descent, rng: np.random.Generator) -> None:
        self.policy, self.steps = policy, 0
        self._settings, self.descent, self._rng = settings, descent, rng
        self._view, self._signals = env.views[0], len(env.actions)
        self._device = next(self.policy.parameters()).device
        self._diagnostics: list[float] = []  # of the latest round of updates
        shape = (self._signals, *self.policy.shape[1:])
        self.rollout = Rollout(self._view, shape, settings.rollout_steps, self._device)

    @property
    def updates(self) -> int:
        return self.descent.updates

    def start(self, env: Task, rng: np.random.Generator) -> Act:
        """The likeliest legal action, unless the settings ask for a draw."""

        @torch.inference_mode()
        def act(step: Step) -> np.ndarray:
            if step.forced:
                return step.legal.argmax(axis=1)
            logits = self._logits(self.policy, step)
            return _draw(logits, rng) if self._settings.draws_in_tests else logits.argmax(axis=1)

        return act

    def explore(self, env: Task, rng: np.random.Generator, step: Step) -> np.ndarray:
        if step.forced:
            return step.legal.argmax(axis=1)
        return _draw(self._logits(partial(self.descent.infer, self.policy), step), rng)

    def learn(self, before: Step, after: Step) -> None:
        self.rollout.add(before, after)
        self.steps += 1
        if self.rollout.is_full:
            self._improve()
            self.rollout.clear()

    def report(self) -> dict[str, float]:
        return dict(zip(_DIAGNOSTICS, self._diagnostics, strict=False))

    def cost(self) -> Cost:
        settings, view, group = self._settings, self._view, self.policy.group
        rollout = 2 * settings.rollout_steps * self._signals * stored_bytes(view.stacked, sparse=view.sparse)
        weights = sum(weight.numel() for weight in self.policy.parameters())
        updates = settings.epochs * self._signals / group / settings.batch_size
        return Cost(8 * weights + rollout, 3 * self.policy.flops * settings.batch_size * group, updates)

    def state(self) -> dict[str, Any]:
        return {
            "policy": self.policy.state_dict(),
            "descent": self.descent.state(),
            "rollout": self.rollout.state(),
            "rest": (self.steps, self._diagnostics),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.policy.load_state_dict(state["policy"])
        self.descent.restore(state["descent"])
        self.rollout.restore(state["rollout"])
        self.steps, self._diagnostics = state["rest"]

    def _logits(self, network: Callable[[Tensor], Tensor], step: Step) -> np.ndarray:
        scores = network(to_device(step.observation, self._device)).cpu().numpy()
        return np.where(step.legal, np.add.reduce(scores[:, 0], axis=1), -np.inf)

    def _improve(self) -> None:
        """A sample is a group of signals at one time, as the network sees them."""
        settings, rollout, group = self._settings, self.rollout, self.policy.group
        legal = rollout.legal[: rollout.rows].reshape(-1, rollout.legal.shape[2])
        action = rollout.action[: rollout.rows].reshape(-1)
        log_policy, values = self._assess(legal)
        by_row = values.reshape(rollout.rows, self._signals, -1)
        returns, usable = rollout.returns(by_row, settings.gamma, settings.gae_lambda, settings.reward_scale)
        returns, usable = returns.reshape(values.shape), usable.reshape(-1)
        if not usable.any():
            return
        advantage = (returns - values).sum(axis=1)
        apart = self._signals if settings.standardise_by_signal else 1
        for own, counts in ((advantage[first::apart], usable[first::apart]) for first in range(apart)):
            if counts.any():
                own[:] = (own - own[counts].mean()) / (own[counts].std() + 1e-8)
        old = log_policy[np.arange(len(action)), action]
        columns = legal, action, old, advantage, returns, usable.astype(np.float32)

        samples, lr = self._groups_with(usable), settings.learning_rate(self.steps)
        batches = -(-len(samples) // settings.batch_size)
        for _ in range(settings.epochs):
            # The last batch is filled up from the first, so that all have one shape.
            order = np.resize(self._rng.permutation(samples), (batches, settings.batch_size * group))
            diagnostics = []
            for slots in order:
                batch = [to_device(column.take(slots, axis=0), self._device) for column in columns]
                diagnostics.append(self.descent.step(lr, self.policy.ready(rollout.observations(slots)), *batch)[1])
        self._diagnostics = torch.stack(diagnostics).mean(0).tolist()

    def _assess(self, legal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By slot, the log-probabilities and values of the weights that collected the rollout; 0 without a choice."""
        log_policy, values = np.zeros(legal.shape, np.float32), np.zeros((len(legal), self.policy.parts), np.float32)
        groups, size = self._groups_with(self.rollout.deciding()), self._settings.batch_size
        for first in range(0, len(groups), size):
            slots = groups[first : first + size].ravel()
            with torch.inference_mode():
                scores = self.policy(self.rollout.observations(slots))
                outputs = policy_and_value(scores, to_device(legal[slots], self._device))
            log_policy[slots], values[slots] = (output.cpu().numpy() for output in outputs)
        return log_policy, values

    def _groups_with(self, marked: np.ndarray) -> np.ndarray:
        """The slots [groups, group] of the groups in which any slot is marked."""
        group = self.policy.group
        return np.arange(marked.size).reshape(-1, group)[marked.reshape(-1, group).any(axis=1)]
