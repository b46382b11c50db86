"""`agent=pretrained`: the shipped policy, which is configured and played like a rule."""

import functools
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from tlcrl.config.schema import checked
from tlcrl.interface import PRETRAINED, Act, Controller, Step
from tlcrl.runs.policy import Policy, Spaces


@functools.cache
def _shipped() -> Policy:
    import torch

    torch.set_num_threads(1)
    return Policy.load(PRETRAINED)


@checked
class Pretrained:
    deterministic: ClassVar = True

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(name for abstraction in _shipped().abstractions() for name in abstraction.needs)

    def start(self, env: Any, rng: np.random.Generator) -> Act:
        from tlcrl.traffic.environment import observe, views_of

        policy = _shipped()
        abstractions = policy.abstractions()
        controller: Controller

        def act(step: Step) -> np.ndarray:
            nonlocal controller
            if step.first:
                spaces = Spaces.of(env, views_of(abstractions, step.snapshot))
                controller = policy.controllers(spaces, policy.config["env"])(rng)
            return controller.act(replace(step, frames=observe(abstractions, step.snapshot)))

        return act
