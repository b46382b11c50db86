"""Holds a green back while its foes stand in the junction.

A stream that sets off into them stops in their way in turn, and with a few such streams nobody can move again.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tlcrl.traffic.roads import Signal
from tlcrl.traffic.signals.programs import RED_AMBER, YELLOW, rights, showing
from tlcrl.traffic.signals.timing import Transition

_SLOW = 2.0  # m/s; anyone quicker will be out before the next stream gets there


class Gate(NamedTuple):
    """The end of a transition, which waits until some lanes are clear."""

    holding: str  # the state that is shown meanwhile
    lanes: tuple[str, ...]
    rest: tuple[tuple[int, str], ...]  # the states that follow, by ticks from the release
    patience: int = 0  # the most ticks to wait


def gate_of(signal: Signal, old: int, way: Transition) -> tuple[int, Gate] | None:
    """The place in the schedule at which every stream has ended and one is about to start, and the gate there."""
    states = [signal.program.greens[old], *(state for _, state in way.schedule)]
    in_the_end = rights(states[-1]) > 0
    for place, (tick, state) in enumerate(way.schedule):
        before = states[place]
        was_closed = (rights(before) == 0) & ~showing(before, RED_AMBER)
        starts = was_closed & ((rights(state) > 0) | showing(state, RED_AMBER))
        if not starts.any() or showing(state, YELLOW).any() or (rights(state) > 0)[~in_the_end].any():
            continue
        foes = {foe for link in (was_closed & in_the_end).nonzero()[0] for foe in signal.program.links[link].foes}
        in_the_way = (m for m in signal.movements if not m.rights[way.stage] and foes.intersection(m.links))
        lanes = tuple(lane for movement in in_the_way for lane in movement.inside)
        holding = "".join("r" if is_new else light for is_new, light in zip(starts, state, strict=True))
        rest = tuple((later - tick, state) for later, state in way.schedule[place:])
        return (place, Gate(holding, lanes, rest)) if lanes else None
    return None


class Gates:
    """Those that are under way in one simulation. It runs in the same process as SUMO."""

    def __init__(self, api: Any) -> None:
        self._api = api
        self.under_way: dict[str, Iterator[bool]] = {}
        self.held: list[str] = []  # a signal's id for each tick that it has waited

    def enter(self, signal: str, gate: Gate) -> None:
        self.under_way[signal] = self._pass(signal, gate)
        self._move(signal)

    def tick(self) -> None:
        for signal in list(self.under_way):
            self._move(signal)

    def _move(self, signal: str) -> None:
        if not next(self.under_way[signal], False):
            del self.under_way[signal]

    def _pass(self, signal: str, gate: Gate) -> Iterator[bool]:
        """Yields once for each tick that is to be simulated."""
        show, waited = self._api.trafficlight.setRedYellowGreenState, 0
        while waited < gate.patience and self._is_blocked(gate.lanes):
            if not waited:
                show(signal, gate.holding)
            waited += 1
            self.held.append(signal)
            yield True
        now = 0
        for tick, state in gate.rest:
            yield from [True] * (tick - now)
            show(signal, state)
            now = tick

    def _is_blocked(self, lanes: tuple[str, ...]) -> bool:
        vehicles_on, speed_of = self._api.lane.getLastStepVehicleIDs, self._api.vehicle.getSpeed
        return any(speed_of(name) < _SLOW for lane in lanes for name in vehicles_on(lane))
