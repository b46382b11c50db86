"""Any agent as the loop sees it: the optional parts of the contract filled in, and its chance looked after."""

import copy
import math
from functools import partial
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.interface import Act, Agent, FrameStacks, Step, Task
from tlcrl.runs.packing import pack, unpack


class Player:
    """Takes the steps of one episode straight from the environment."""

    def __init__(self, agent: Agent, env: Task, rng: np.random.Generator) -> None:
        self._agent, self._env, self._rng = agent, env, rng

    def act(self, step: Step) -> np.ndarray:
        if step.first:  # no sooner, as the environment may only now have drawn its network
            self._act, self._stacks = self._agent.start(self._env, self._rng), FrameStacks(self._env.views)
        return self._act(self._stacks.fill(step))


class Rule:
    """An agent that learns nothing. Each episode gets a copy, so nothing carries over and nothing need be saved."""

    policy = None

    def __init__(self, rule: Agent) -> None:
        self._rule = rule

    def start(self, env: Task, rng: np.random.Generator) -> Act:
        return copy.deepcopy(self._rule).start(env, rng)

    def learn(self, before: Step, after: Step) -> None:
        pass

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        pass


class Trainee:
    """`streams` holds, by name, the random generators that the learner has asked for."""

    def __init__(self, learner: Any, streams: dict[str, np.random.Generator]) -> None:
        self.learner, self._streams = learner, streams
        self.learn = learner.learn

    def explore(self, env: Task, rng: np.random.Generator) -> Act:
        """For one training episode. A rule plays it as it plays any other."""
        if hasattr(self.learner, "explore"):
            return partial(self.learner.explore, env, rng)
        return self.learner.start(env, rng)

    @property
    def updates(self) -> int:
        return int(getattr(self.learner, "updates", 0))

    def report(self) -> dict[str, float]:
        self.weights()
        numbers: dict[str, Any] = getattr(self.learner, "report", dict)()
        numbers = {name: value.item() if hasattr(value, "item") else value for name, value in numbers.items()}
        if not all(map(math.isfinite, numbers.values())):
            raise _divergence()
        return numbers

    def weights(self) -> dict[str, Any]:
        """Of the policy. Raises UserError rather than let broken ones replace any that were saved."""
        weights = {} if self.learner.policy is None else pack(self.learner.policy.state_dict(), "policy.state_dict()")
        if not all(weight.sum().isfinite() for weight in weights.values() if hasattr(weight, "isfinite")):
            raise _divergence()
        return weights

    def state(self) -> dict[str, Any]:
        self.weights()
        streams = {name: stream.bit_generator.state for name, stream in self._streams.items()}
        return {"learner": pack(self.learner.state()), "streams": streams}

    def restore(self, state: dict[str, Any]) -> None:
        self.learner.restore(unpack(state["learner"]))
        for name, saved in state["streams"].items():
            self._streams.setdefault(name, np.random.default_rng()).bit_generator.state = saved


def _divergence() -> UserError:
    return UserError(
        "The loss or the weights became NaN or infinite. Check that rewards and observations are finite, "
        "or lower agent.lr or agent.reward_scale."
    )
