"""Exploration rules: from every head's values to an action per signal."""

from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np

from tlcrl.agents.dqn.qfunction import vote
from tlcrl.agents.hyperparameters import linear
from tlcrl.config.schema import Count, NonNegative, Positive, Share, checked


@dataclass(slots=True)
class Choice:
    values: np.ndarray  # [n, heads, actions], with prior and source; -inf where illegal
    legal: np.ndarray  # bool [n, actions]
    head: int  # drawn for this episode
    step: int  # environment steps so far
    rng: np.random.Generator


class Exploration(Protocol):
    """May also have `report(step) -> dict`, whose numbers are logged with each training episode."""

    def choose(self, choice: Choice) -> np.ndarray: ...


@checked
class Greedy:
    """Follows the episode's head, and explores only as far as the heads differ."""

    def choose(self, choice: Choice) -> np.ndarray:
        return choice.values[:, choice.head].argmax(axis=1)


@checked
class EpsilonGreedy(Greedy):
    start: Share
    end: Share
    steps: Count
    vote: bool = field(default=False, kw_only=True)  # the heads vote in training too, so that none explores by itself

    def choose(self, choice: Choice) -> np.ndarray:
        return self._at_random(choice, self.epsilon(choice.step))

    def epsilon(self, step: int) -> float:
        return linear(self.start, self.end, self.steps, step)

    def report(self, step: int) -> dict[str, float]:
        return {"epsilon": self.epsilon(step)}

    def _at_random(self, choice: Choice, epsilon: float) -> np.ndarray:
        actions = vote(choice.values, choice.rng) if self.vote else super().choose(choice)
        for signal, draw in enumerate(choice.rng.random(len(actions)).tolist()):
            if draw < epsilon:
                legal = choice.legal[signal].nonzero()[0]
                actions[signal] = legal[int(draw / epsilon * len(legal))]
        return actions


@checked
class EpsilonDecay(EpsilonGreedy):
    """ε shrinks by `factor` after every so many `steps`, down to `end`. If `together`, all signals explore or none."""

    factor: Share
    together: bool

    def choose(self, choice: Choice) -> np.ndarray:
        epsilon = self.epsilon(choice.step)
        return self._at_random(choice, float(choice.rng.random() < epsilon) if self.together else epsilon)

    def epsilon(self, step: int) -> float:
        return max(self.start * self.factor ** (step // self.steps), self.end)


@checked
class UpperConfidenceBound:
    """The heads' mean plus `bonus` standard deviations (Chen et al., 2017)."""

    bonus: NonNegative
    least_heads: ClassVar = 2

    def choose(self, choice: Choice) -> np.ndarray:
        values = np.where(choice.legal[:, None], choice.values, 0)
        return np.where(choice.legal, values.mean(axis=1) + self.bonus * values.std(axis=1), -np.inf).argmax(axis=1)


@checked
class Boltzmann:
    """Draws from the softmax of the head's values, at a temperature that falls from `start` to `end`."""

    start: Positive
    end: Positive
    steps: Count

    def choose(self, choice: Choice) -> np.ndarray:
        logits = choice.values[:, choice.head] / linear(self.start, self.end, self.steps, choice.step)
        return (logits + choice.rng.gumbel(size=logits.shape)).argmax(axis=1)

    def report(self, step: int) -> dict[str, float]:
        return {"temperature": linear(self.start, self.end, self.steps, step)}
