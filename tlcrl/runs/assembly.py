"""Builds a job's environment and agent from its settings. torch and SUMO are imported only where needed."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from tlcrl.config.settings import Settings
from tlcrl.interface import Controller, Environment, Step
from tlcrl.runs.seeds import stream

if TYPE_CHECKING:
    from tlcrl.runs.policy import Policy


class Agent(Protocol):
    """What the loop trains. See tlcrl.agents.dqn.learner.Learner."""

    updates: int

    def observe(self, step: Step) -> None: ...
    def act(self, step: Step) -> np.ndarray: ...
    def retrace(self, step: Step) -> None: ...
    def report(self) -> dict[str, float]: ...
    def evaluating(self, rng: np.random.Generator) -> AbstractContextManager[Controller]: ...
    def state(self) -> dict[str, Any]: ...
    def restore(self, state: dict[str, Any]) -> None: ...


def make_environment(settings: Settings, source: Policy | None = None) -> Environment:
    """It serves the agent's abstraction first, then those of `source` and its sources."""
    if settings.reward is None:
        return settings.env.environment(settings.options.traffic_seed)
    from tlcrl.traffic.environment import TrafficEnvironment

    if not settings.learns:
        return TrafficEnvironment(settings.env, (), settings.reward, baseline=settings.agent)
    abstractions = [settings.abstraction, *(source.abstractions() if source else ())]
    return TrafficEnvironment(settings.env, abstractions, settings.reward)


def make_agent(settings: Settings, env: Environment, source: Policy | None = None) -> Agent:
    seed = settings.options.seed
    if not settings.learns:
        return BaselineAgent(settings.agent, env, seed)
    import torch

    from tlcrl.agents.dqn.learner import Learner
    from tlcrl.runs.policy import choose_device, new_q_function

    torch.set_num_threads(settings.options.threads)
    actions = max(map(len, env.actions))
    weights_seed = int(stream(seed, "weights").integers(2**62))
    q = new_q_function(settings, env.views, actions, source, choose_device(settings.options.device), weights_seed)
    return Learner(
        q,
        settings.agent,
        settings.exploration,
        settings.loss,
        views=env.views,
        signals=len(env.actions),
        actions=actions,
        streams={name: stream(seed, name) for name in ("acting", "masks", "sampling")},
    )


@dataclass(frozen=True)
class _Following:
    act: Callable[[Step], np.ndarray]


def baseline_controller(baseline: Any, env: Environment, rng: np.random.Generator) -> Any:
    """Each episode gets a copy of the baseline, so nothing carries over and a checkpoint need hold none of it."""
    return _Following(copy.deepcopy(baseline).start(env, rng))


class BaselineAgent:
    """Takes a controller that does not learn through the same loop."""

    updates = 0

    def __init__(self, baseline: Any, env: Environment, seed: int) -> None:
        self._baseline, self._env, self._seed = baseline, env, seed
        self._episodes = 0

    def observe(self, step: Step) -> None:
        if step.first:
            self._episodes += 1
        self.retrace(step)

    def act(self, step: Step) -> np.ndarray:
        return self._request

    def retrace(self, step: Step) -> None:
        if step.first:
            rng = stream(self._seed, "acting", self._episodes)
            self._controller = baseline_controller(self._baseline, self._env, rng)
        if not step.last:
            self._request = self._controller.act(step)

    def report(self) -> dict[str, float]:
        return {}

    @contextmanager
    def evaluating(self, rng: np.random.Generator) -> Iterator[Controller]:
        yield baseline_controller(self._baseline, self._env, rng)

    def state(self) -> dict[str, Any]:
        return {"episodes": self._episodes}

    def restore(self, state: dict[str, Any]) -> None:
        self._episodes = state["episodes"]
