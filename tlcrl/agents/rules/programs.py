"""Baselines that SUMO runs itself."""

import xml.etree.ElementTree as ET
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from tlcrl.agents.rules.simple import Rule
from tlcrl.config.schema import NonNegative, Positive, checked


def cycle_of(signal: Any, timing: Any, all_greens: bool) -> list[int]:
    """The stages in the plan's order. Unless `all_greens`, without those that only protect what another permits."""
    order = list(signal.program.order if timing.rules.cyclic else range(len(signal.program.greens)))
    served = [{m for m in signal.movements if m.rights[green]} for green in range(len(signal.program.greens))]
    needed = [green for green in order if not any(served[green] < other for other in served)]
    return order if all_greens or timing.rules.cyclic or len(needed) < 2 else needed


@checked
class Plan:
    """The network's own programs, unmodified."""

    deterministic: ClassVar = True

    def programs(self, roads: Any, timings: Sequence[Any]) -> list[ET.Element]:
        """Programs to load on top of the network's."""
        return []

    def start(self, env: Any, rng: np.random.Generator) -> Rule:
        return lambda step: step.snapshot.green


@checked
class Actuated(Plan):
    """SUMO's gap-based control, on the same stages, transitions and limits as the learner's."""

    max_green: Positive
    max_gap: Positive
    detector_gap: NonNegative
    all_greens: bool

    def programs(self, roads: Any, timings: Sequence[Any]) -> list[ET.Element]:
        pairs = zip(roads.signals, timings, strict=True)
        return [self._program(signal, timing) for signal, timing in pairs if timing.transitions]

    def _program(self, signal: Any, timing: Any) -> ET.Element:
        cycle, rules = cycle_of(signal, timing, self.all_greens), timing.rules
        ways = [timing.transitions[pair] for pair in pairwise([*cycle, cycle[0]])]
        shortest = np.array([timing.hold(*pair) for pair in pairwise([cycle[-1], *cycle])]) * rules.tick
        longest = min(self.max_green, rules.max_green or self.max_green)
        if rules.max_red is not None:
            room = rules.max_red - sum(way.length for way in ways) * rules.tick
            longest = min(longest, room // (len(cycle) - 1))
            # A red lasts at most a cycle less one stage.
            while longest > 0 and (most := np.maximum(shortest, longest)).sum() - most.min() > room:
                longest -= 1
        program = ET.Element("tlLogic", id=signal.id, type="actuated", programID="tlcrl", offset="0")
        for key, value in {"max-gap": self.max_gap, "detector-gap": self.detector_gap}.items():
            ET.SubElement(program, "param", key=key, value=str(value))
        for green, way, least in zip(cycle, ways, shortest, strict=True):
            limits = {"minDur": f"{least:.3f}", "maxDur": f"{max(longest, least):.3f}"}
            ET.SubElement(program, "phase", limits, state=signal.program.greens[green], duration=f"{least:.3f}")
            for (start, state), (end, _) in pairwise(way.schedule):
                ET.SubElement(program, "phase", state=state, duration=f"{(end - start) * rules.tick:.3f}")
        return program
