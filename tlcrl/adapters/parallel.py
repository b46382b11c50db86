"""An agent for each controlled signal."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from pettingzoo import ParallelEnv

from tlcrl.adapters.episodes import Episodes, Outcome, box
from tlcrl.errors import UserError

Observations = dict[str, np.ndarray]
Infos = dict[str, dict[str, Any]]


class TrafficParallel(ParallelEnv[str, np.ndarray, int], EzPickle):
    """Takes the arguments of TrafficGym. Agents are named by their signal ids, and all end together."""

    def __init__(
        self,
        *overrides: str,
        evaluation: bool = False,
        config_dir: Path | str | None = None,
        pad: Mapping[str, int] | None = None,
    ) -> None:
        EzPickle.__init__(self, *overrides, evaluation=evaluation, config_dir=config_dir, pad=pad)
        if pad and "signals" in pad:
            raise UserError("pad: signals are TrafficParallel's agents, whose number is free. Leave them out.")
        self._episodes = Episodes(overrides, evaluation, config_dir, pad)
        self.layout = self._episodes.layout
        if not hasattr(self._episodes.environment, "roads"):
            raise UserError("This env has no traffic signals to be the agents. Use TrafficGym.")
        self._random = np.random.default_rng()
        self.metadata = {"name": "tlcrl_traffic_v0", "render_modes": []}
        self.render_mode = None
        self.possible_agents = list(self.layout.signals)
        self.agents: list[str] = []
        self.observation_spaces = {agent: box(self._episodes.shape) for agent in self.possible_agents}
        self.action_spaces = self._by_agent(map(spaces.Discrete, self._episodes.action_counts))

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observations, Infos]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        outcome = self._episodes.reset(self._random, options)
        self.agents = list(self.possible_agents)
        return self._by_agent(outcome.observations), self._infos(outcome)

    def step(
        self, actions: dict[str, int]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        outcome = self._episodes.step([actions[agent] for agent in self.agents])
        step = outcome.step
        if step.last:
            self.agents = []
        return (
            self._by_agent(outcome.observations),
            self._by_agent(step.reward.tolist()),
            dict.fromkeys(self.possible_agents, bool(step.terminal)),
            dict.fromkeys(self.possible_agents, bool(step.truncated)),
            self._infos(outcome),
        )

    def close(self) -> None:
        self._episodes.environment.close()

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def _infos(self, outcome: Outcome) -> Infos:
        return self._by_agent(
            outcome.info | {"action_mask": mask, "executed": int(executed)}
            for mask, executed in zip(outcome.masks, outcome.executed, strict=True)
        )
