"""What the adapters share: seeding, stacked frames, masks and the end of an episode. `n` counts the signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import InvalidAction, ResetNeeded

from tlcrl.adapters.padding import Padding, padded
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.interface import FrameStacks, Step
from tlcrl.runs.assembly import make_environment
from tlcrl.runs.seeds import episode_seed

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Outcome:
    observations: np.ndarray  # float32 [n, frames, ...], the newest frame last
    masks: list[np.ndarray]  # for each signal, int8 [its actions]
    executed: np.ndarray  # int [n]
    step: Step
    info: dict[str, Any]


class Episodes:
    def __init__(
        self, overrides: Sequence[str], evaluation: bool, config_dir: Path | str | None, pad: Mapping[str, int] | None
    ) -> None:
        settings = compose(*overrides, config_dir=config_dir)
        if not settings.learns:
            raise UserError(f"agent={settings.config['agent']['name']}: a baseline has no observations. Leave it out.")
        self.environment: Any = make_environment(settings)
        try:
            self._padding = Padding(self.environment, settings.abstraction, pad or {})
        except UserError:
            self.environment.close()
            raise
        self.layout, self.shape = self._padding.layout, self._padding.shape  # of one signal's observation
        self.action_counts = self._padding.action_counts
        self._signals = len(self.environment.actions)
        self._stacks = FrameStacks(self.environment.views)
        self._evaluation = evaluation
        self.latest: Outcome | None = None

    def reset(self, random: np.random.Generator, options: Mapping[str, Any] | None) -> Outcome:
        """The traffic is drawn from `random`, unless `options` names a `traffic_seed`."""
        options = options or {}
        drawn = episode_seed(int(random.integers(2**62)), 0, evaluation=self._evaluation)
        seed = int(options.get("traffic_seed", drawn))
        output = Path(options["sumo_output"]) if "sumo_output" in options else None
        self.latest = None
        step = self.environment.reset(seed, evaluation=self._evaluation, output=output)
        return self._advance(step, {"traffic_seed": seed})

    def step(self, actions: Sequence[Any]) -> Outcome:
        if self.latest is None or self.latest.step.last:
            raise ResetNeeded("No episode is under way. Call reset() first.")
        counts = self.action_counts
        if len(actions) != len(counts) or not all(a in range(n) for a, n in zip(actions, counts, strict=True)):
            raise InvalidAction(f"{actions}: should be one whole number for each signal, below {counts}")
        # A green that a signal lacks keeps the current one.
        asked, layout = np.array(actions[: self._signals], dtype=int), self.layout
        exists = layout.legal[np.arange(self._signals), asked]
        step = self.environment.step(np.where(exists, asked, self.latest.step.executed))
        return self._advance(step, self.environment.finish() if step.last else {})

    def _advance(self, step: Step, info: dict[str, Any]) -> Outcome:
        observations = self._padding.observations(self._stacks.fill(step).observation)
        legal = padded(step.legal, self.layout.legal.shape).astype(np.int8)
        legal[self._signals :, 0] = 1  # a mask without any action breaks samplers
        masks = [row[:count] for row, count in zip(legal, self.action_counts, strict=True)]
        self.latest = Outcome(observations, masks, padded(step.executed, (len(legal),)), step, info)
        return self.latest


def box(shape: tuple[int, ...]) -> spaces.Box:
    """An abstraction declares no bounds."""
    return spaces.Box(-_LARGEST, _LARGEST, shape, np.float32)
