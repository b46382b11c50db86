"""NEMA programs, whose phases run side by side in two rings."""

import xml.etree.ElementTree as ET
from itertools import product
from typing import Any

from sumolib.miscutils import openz

from tlcrl.traffic.programs import Program, right_of_way

NEMA = 4  # SUMO's type for these programs


def read_nema(api: Any, signal: str, logic: Any) -> Program:
    """A green joins a phase from each ring, on the same side of the barrier."""
    states = {phase.name: phase.state for phase in logic.phases}
    keys = logic.subParameter
    coordinated = keys.get("barrier2Phases") or keys["coordinatePhases"]
    rings, ends = [], (_names(keys["barrierPhases"]), _names(coordinated))
    for ring, *barriers in zip((keys["ring1"], keys["ring2"]), *ends, strict=True):
        order = [name for name in _names(ring) if name in states]
        # Each phase belongs to the first barrier that the ring reaches from it.
        sides = [next(barriers.index(n) for n in order[i:] + order if n in barriers) for i in range(len(order))]
        rings.append([(side, states[name]) for side, name in zip(sides, order, strict=True)])
    greens = (
        "".join(max(lights, key=right_of_way) for lights in zip(one, other, strict=True))
        for (side, one), (other_side, other) in product(*rings)
        if side == other_side
    )
    phases = _phases_in_files(api, signal, logic.programID)
    yellow, red = (max(float(phase.get(key, 0)) for phase in phases) for key in ("yellow", "red"))
    return Program(tuple(dict.fromkeys(greens)), yellow, red, 0)


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",")]


def _phases_in_files(api: Any, signal: str, program: str) -> list[ET.Element]:
    """TraCI does not give a phase's yellow and red times."""
    paths = [path for key in ("net-file", "additional-files") for path in api.simulation.getOption(key).split(",")]
    for path in filter(None, paths):
        with openz(path, "rb") as file:
            for _, element in ET.iterparse(file):
                if element.tag == "tlLogic" and (element.get("id"), element.get("programID")) == (signal, program):
                    return element.findall("phase")
    return [ET.Element("phase", yellow="3", red="2")]
