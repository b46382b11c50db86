"""Advanced max-pressure (Zhang et al., 2022)."""

from typing import Any, ClassVar

import numpy as np

from tlcrl.agents.rules.adaptive import reachable
from tlcrl.agents.rules.simple import Rule
from tlcrl.config.schema import NonNegative, checked
from tlcrl.interface import Step


@checked
class AdvancedMaxPressure:
    """The green with the largest efficient pressure, unless the current one's demand, times `weight`, is as large."""

    weight: NonNegative
    deterministic: ClassVar = True
    needs: ClassVar = ("lane", "movement", "distance", "Speed", "AllowedSpeed")

    def start(self, env: Any, rng: np.random.Generator) -> Rule:
        lanes, signals, options = env.roads.approaches, np.arange(len(env.actions)), reachable(env)

        def act(step: Step) -> np.ndarray:
            snapshot, green = step.snapshot, step.snapshot.green
            by_green = np.einsum("nl,nlg->ng", lanes.efficient_pressure(snapshot), lanes.serves)
            pressures = np.where(options(step), by_green, -np.inf)
            demand = (lanes.demand(snapshot) * lanes.open_lanes(snapshot)).sum(axis=1)
            stays = step.legal[signals, green] & (self.weight * demand >= pressures.max(axis=1))
            return np.where(stays, green, pressures.argmax(axis=1))

        return act
