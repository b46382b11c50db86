"""A fixed cycle, timed anew by Webster's formula from the flows that it has counted."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from tlcrl.agents.rules.programs import cycle_of
from tlcrl.agents.rules.simple import Rule
from tlcrl.config.schema import Positive, checked
from tlcrl.interface import Step

_START_UP_LOSS = 1.0  # seconds of each green in which nobody moves yet
_HIGHEST_LOAD = 0.95  # the formula's cycle grows without bound as the load nears 1


@checked
class Webster:
    """The cycle is (1.5 L + 5) / (1 - Y), for lost time L and load Y, and is shared out by each green's load."""

    saturation_flow: Positive  # vehicles per hour of green, per lane
    memory: Positive  # seconds over which flows are averaged
    max_cycle: Positive
    all_greens: bool
    deterministic: ClassVar = True
    needs: ClassVar = ("passed",)

    def start(self, env: Any, rng: np.random.Generator) -> Rule:
        flows = np.zeros(env.roads.rights.shape[:2])  # vehicles per second
        cycles = list(map(self._greens, env.roads.signals, env.timings, flows, strict=True))
        showing = [next(cycle) for cycle in cycles]

        def act(step: Step) -> np.ndarray:
            snapshot = step.snapshot
            weight = snapshot.interval / min(snapshot.time + snapshot.interval, max(self.memory, snapshot.interval))
            flows[:] += weight * (snapshot["passed"] / snapshot.interval - flows)
            for index, (green, seconds) in enumerate(showing):
                has_run = (
                    snapshot.green[index] == green and snapshot.green_age[index] + snapshot.interval / 2 >= seconds
                )
                if has_run and step.legal[index].sum() > 1:
                    showing[index] = next(cycles[index])
            return np.array([green for green, _ in showing])

        return act

    def _greens(self, signal: Any, timing: Any, flows: np.ndarray) -> Iterator[tuple[int, float]]:
        """Each green in turn and its seconds. `flows` changes as the episode goes on."""
        order = cycle_of(signal, timing, self.all_greens)
        changing = sum(timing.transitions[old, new].length for old, new in pairwise([*order, order[0]]) if old != new)
        lost = changing * timing.rules.tick + _START_UP_LOSS * len(order)
        serves = np.array([movement.rights for movement in signal.movements])[:, order] > 0
        capacity = np.array([len(movement.incoming) for movement in signal.movements]) * self.saturation_flow / 3600
        shares = serves / np.maximum(serves.sum(axis=1, keepdims=True), 1)
        while True:
            loads = (shares * (flows[: len(capacity)] / capacity)[:, None]).max(axis=0) + 1e-6
            cycle = min((1.5 * lost + 5) / (1 - min(loads.sum(), _HIGHEST_LOAD)), self.max_cycle)
            yield from zip(order, (cycle - lost) * loads / loads.sum() + _START_UP_LOSS, strict=True)
