"""The exploration paper's sanity checks."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from tlcrl.config.schema import Positive, checked
from tlcrl.interface import Environment, Step

Rule = Callable[[Step], np.ndarray]


@checked
class Random:
    """Any legal action, each as likely."""

    def start(self, env: Environment, rng: np.random.Generator) -> Rule:
        return lambda step: np.where(step.legal, rng.random(step.legal.shape), -1).argmax(axis=1)


@checked
class Constant:
    """Asks for the next green every `period` seconds; off traffic, every `period` steps."""

    period: Positive
    deterministic: ClassVar = True

    def start(self, env: Environment, rng: np.random.Generator) -> Rule:
        choices = np.array([len(actions) for actions in env.actions])
        steps = -1

        def act(step: Step) -> np.ndarray:
            nonlocal steps
            steps += 1
            return int((step.snapshot.time if step.snapshot else steps) // self.period) % choices

        return act
