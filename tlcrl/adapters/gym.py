"""One agent for all controlled signals."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle

from tlcrl.adapters.episodes import Episodes, Outcome, box


class TrafficGym(gymnasium.Env[np.ndarray, Any], EzPickle):
    """Made from the overrides of train.py, as in `TrafficGym("env=grid", "abstraction=queue_phase")`.

    With one signal, observations are [frames, ...] and actions Discrete. With n signals they are [n, frames, ...] and
    MultiDiscrete, and the reward is the sum. `evaluation` chooses the held-out traffic. `pad` gives maps of different
    sizes the same spaces, as in `pad={"signals": 8, "movements": 12, "greens": 4}`.
    """

    def __init__(
        self,
        *overrides: str,
        evaluation: bool = False,
        config_dir: Path | str | None = None,
        pad: Mapping[str, int] | None = None,
    ) -> None:
        EzPickle.__init__(self, *overrides, evaluation=evaluation, config_dir=config_dir, pad=pad)
        self._episodes = Episodes(overrides, evaluation, config_dir, pad)
        self.layout = self._episodes.layout
        counts, shape = self._episodes.action_counts, self._episodes.shape
        self._is_single = len(counts) == 1
        self.action_space = spaces.Discrete(counts[0]) if self._is_single else spaces.MultiDiscrete(counts)
        self.observation_space = box(shape if self._is_single else (len(counts), *shape))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        return self._present(self._episodes.reset(self.np_random, options))

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        outcome = self._episodes.step(np.ravel(action).tolist())
        observation, info = self._present(outcome)
        step = outcome.step
        return observation, float(step.reward.sum()), bool(step.terminal), bool(step.truncated), info

    def action_masks(self) -> np.ndarray:
        """The legal actions of all signals in a row, as sb3-contrib's MaskablePPO asks for them."""
        if self._episodes.latest is None:
            raise ResetNeeded("Call reset() first.")
        return np.concatenate(self._episodes.latest.masks).astype(bool)

    def close(self) -> None:
        self._episodes.environment.close()

    def _present(self, outcome: Outcome) -> tuple[np.ndarray, dict[str, Any]]:
        if self._is_single:
            observation, mask, executed = outcome.observations[0], outcome.masks[0], int(outcome.executed[0])
            return observation, outcome.info | {"action_mask": mask, "executed": executed}
        extras = {"action_mask": tuple(outcome.masks), "executed": outcome.executed}
        return outcome.observations, outcome.info | extras
