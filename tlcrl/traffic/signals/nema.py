"""NEMA programs, whose phases run side by side in two rings."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from tlcrl.traffic.signals.plan import Plan, plan_of_stages
from tlcrl.traffic.signals.programs import Link, right_of_way

NEMA = 4  # SUMO's type for these programs
_USUAL_TIMES = {"yellow": "3", "red": "2"}


def read_nema(logic: Any, links: Sequence[Link], written: Sequence[Mapping[str, str]]) -> Plan:
    """A stage joins a phase from each ring, on the same side of the barrier.

    `written` are the phases' attributes in the file, as TraCI does not give their yellow and red times.
    """
    phases = {phase.name: phase for phase in logic.phases}
    keys = logic.subParameter
    coordinated = keys.get("barrier2Phases") or keys["coordinatePhases"]
    rings, ends = [], (_names(keys["barrierPhases"]), _names(coordinated))
    for ring, *barriers in zip((keys["ring1"], keys["ring2"]), *ends, strict=True):
        order = [name for name in _names(ring) if name in phases]
        # Each phase belongs to the first barrier that the ring reaches from it.
        sides = [next(barriers.index(n) for n in order[i:] + order if n in barriers) for i in range(len(order))]
        rings.append([(side, phases[name]) for side, name in zip(sides, order, strict=True)])
    stages = {
        "".join(max(lights, key=right_of_way) for lights in zip(one.state, other.state, strict=True)): (
            max(one.maxDur, other.maxDur),
            max(one.minDur, other.minDur),
        )
        for (side, one), (other_side, other) in product(*rings)
        if side == other_side
    }
    yellow, red = (max(float(phase.get(key, 0)) for phase in written or [_USUAL_TIMES]) for key in _USUAL_TIMES)
    return plan_of_stages(logic.programID, links, stages, yellow, red)


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",")]
