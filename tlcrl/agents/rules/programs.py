"""Baselines that SUMO runs itself."""

import xml.etree.ElementTree as ET
from typing import TYPE_CHECKING

import numpy as np

from tlcrl.agents.rules.simple import Rule
from tlcrl.config.schema import NonNegative, Positive, checked
from tlcrl.traffic.roads import Roads, Signal
from tlcrl.traffic.signals import Rules

if TYPE_CHECKING:
    from tlcrl.traffic.environment import TrafficEnvironment


def cycle_of(signal: Signal, all_greens: bool) -> list[int]:
    """The greens in program order. Unless `all_greens`, without those that only protect what another permits."""
    served = [{m for m in signal.movements if m.rights[green]} for green in range(len(signal.program.greens))]
    needed = [green for green, movements in enumerate(served) if not any(movements < other for other in served)]
    return list(range(len(served))) if all_greens or len(needed) < 2 else needed


@checked
class Plan:
    """The network's own programs, unmodified."""

    def programs(self, roads: Roads, rules: Rules) -> list[ET.Element]:
        """Programs to load on top of the network's."""
        return []

    def start(self, env: TrafficEnvironment, rng: np.random.Generator) -> Rule:
        return lambda step: step.snapshot.green


@checked
class Actuated(Plan):
    """SUMO's gap-based control, on the same greens, changes between them and limits as the learner's."""

    max_green: Positive
    max_gap: Positive
    detector_gap: NonNegative
    all_greens: bool

    def programs(self, roads: Roads, rules: Rules) -> list[ET.Element]:
        return [self._program(signal, rules) for signal in roads.signals]

    def _program(self, signal: Signal, rules: Rules) -> ET.Element:
        greens = [signal.program.greens[green] for green in cycle_of(signal, self.all_greens)]
        changes = [rules.between(signal, old, new) for old, new in zip(greens, [*greens[1:], greens[0]], strict=True)]
        shortest, longest = max(rules.min_green, rules.tick), self.max_green
        if rules.max_red is not None:
            changing = sum(ticks for stages in changes for _, ticks in stages) * rules.tick
            longest = min(longest, (rules.max_red - changing) // (len(greens) - 1))
        program = ET.Element("tlLogic", id=signal.id, type="actuated", programID="tlcrl", offset="0")
        for key, value in {"max-gap": self.max_gap, "detector-gap": self.detector_gap}.items():
            ET.SubElement(program, "param", key=key, value=str(value))
        for green, stages in zip(greens, changes, strict=True):
            limits = {"minDur": str(shortest), "maxDur": str(max(longest, shortest))}
            ET.SubElement(program, "phase", limits, state=green, duration=str(shortest))
            for state, ticks in stages:
                ET.SubElement(program, "phase", state=state, duration=f"{ticks * rules.tick:.3f}")
        return program
