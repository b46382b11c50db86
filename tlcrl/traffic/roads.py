"""The fixed facts about the controlled signals, read once from a running SUMO."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.traffic.programs import GREEN, Program, read_program, right_of_way

_RAIL_PROGRAMS = (1, 2)  # SUMO's types for rail signals and rail crossings
_EXIT_LENGTH = 50.0  # metres beyond the junction that show whether there is room to leave it


@dataclass(frozen=True)
class Movement:
    """The links from one approach that always show the same light."""

    links: tuple[int, ...]
    rights: tuple[int, ...]  # in each green: 0 stop, 1 permissive, 2 protected
    incoming: tuple[str, ...]  # lanes
    inside: tuple[str, ...]
    exits: tuple[str, ...]
    turns: tuple[tuple[str, str], ...]  # from edge, to edge
    is_crossing: bool


@dataclass(frozen=True)
class Signal:
    id: str
    program: Program
    movements: tuple[Movement, ...]
    lanes: tuple[str, ...]  # incoming, for vehicles
    centre: tuple[float, float]

    @cached_property
    def crossings(self) -> frozenset[int]:
        return frozenset(link for movement in self.movements if movement.is_crossing for link in movement.links)


@dataclass(frozen=True)
class StopLine:
    """The end of a lane at any signal, controlled or not."""

    signal: str
    links: tuple[int, ...]
    position: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Roads:
    """Movements are numbered `signal * most_movements + place`. One more number, `nowhere`, stands for none."""

    signals: tuple[Signal, ...]
    stop_lines: tuple[StopLine, ...]
    box: int  # cells along a side of the square around each signal
    cell: float
    sight: float

    @cached_property
    def most_greens(self) -> int:
        return max(len(signal.program.greens) for signal in self.signals)

    @cached_property
    def most_movements(self) -> int:
        return max(len(signal.movements) for signal in self.signals)

    @cached_property
    def nowhere(self) -> int:
        return len(self.signals) * self.most_movements

    @cached_property
    def movements(self) -> dict[int, Movement]:
        return {
            index * self.most_movements + place: movement
            for index, signal in enumerate(self.signals)
            for place, movement in enumerate(signal.movements)
        }

    @cached_property
    def rights(self) -> np.ndarray:
        """int [n, most movements, most greens], as in Movement.rights; -1 pads."""
        table = np.full((self.nowhere, self.most_greens), -1)
        for number, movement in self.movements.items():
            table[number, : len(movement.rights)] = movement.rights
        return table.reshape(len(self.signals), self.most_movements, self.most_greens)

    @cached_property
    def lanes(self) -> dict[str, int]:
        """A number for each lane into, inside or just out of a controlled junction. All others share the next."""
        names = (lane for m in self.movements.values() for lane in (*m.incoming, *m.inside, *m.exits))
        return {lane: number for number, lane in enumerate(dict.fromkeys(names))}

    @cached_property
    def incoming_lanes(self) -> np.ndarray:
        """int [n, most lanes], to index `per_lane` with."""
        return self._lane_table(signal.lanes for signal in self.signals)

    @cached_property
    def outgoing_lanes(self) -> np.ndarray:
        """int [n, most lanes], to index `per_lane` with."""
        return self._lane_table(_unique(lane for m in signal.movements for lane in m.exits) for signal in self.signals)

    @cached_property
    def exit_lanes(self) -> np.ndarray:
        """int [movements, most lanes], to index `per_lane` with."""
        return self._lane_table(self.movements[m].exits if m in self.movements else () for m in range(self.nowhere))

    @cached_property
    def movement_inside(self) -> np.ndarray:
        """By lane number, the movement that crosses the junction on that lane."""
        table = np.full(len(self.lanes) + 1, self.nowhere)
        for number, movement in self.movements.items():
            table[[self.lanes[lane] for lane in movement.inside]] = number
        return table

    def per_lane(self, lane: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Vehicles' `weights`, or their count, summed by lane. The lane tables pad with a last entry of zero."""
        return np.bincount(lane, weights, len(self.lanes) + 2)

    def per_movement(self, movement: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Vehicles' `weights`, or their count, summed into [n, most movements]."""
        return np.bincount(movement, weights, self.nowhere + 1)[:-1].reshape(len(self.signals), -1)

    def cells(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For points [V, 2]: whether each is in each signal's box, and in which cell, north-west first. Both [n, V]."""
        place = np.floor((position - self._corners) * self._cells_per_metre).astype(np.intp)
        column, row = place[..., 0], place[..., 1]
        return (place.view(np.uintp) < self.box).all(axis=-1), row * self.box + column

    @cached_property
    def visible_stop_lines(self) -> tuple[StopLine, ...]:
        """Those that are in some signal's box."""
        inside, _ = self.cells(np.array([line.position for line in self.stop_lines]))
        return tuple(line for line, seen in zip(self.stop_lines, inside.any(axis=0), strict=True) if seen)

    @cached_property
    def _corners(self) -> np.ndarray:
        half = self.box * self.cell / 2
        return np.array([[signal.centre] for signal in self.signals]) + np.array([-half, half])

    @cached_property
    def _cells_per_metre(self) -> np.ndarray:
        return np.array([1, -1]) / self.cell

    def _lane_table(self, rows: Iterable[Sequence[str]]) -> np.ndarray:
        numbers = [[self.lanes[lane] for lane in row] for row in rows]
        width = max(map(len, numbers))
        return np.array([row + [len(self.lanes) + 1] * (width - len(row)) for row in numbers], dtype=np.intp)


def read_roads(api: Any, wanted: Sequence[str] | None, *, box: int, cell: float, sight: float) -> Roads:
    """`wanted` are the ids of the signals to control; None takes every road signal."""
    signals, stop_lines = {}, []
    for name in sorted(api.trafficlight.getIDList()):
        active = api.trafficlight.getProgram(name)
        logic = next(logic for logic in api.trafficlight.getAllProgramLogics(name) if logic.programID == active)
        if logic.type in _RAIL_PROGRAMS:
            continue
        links = api.trafficlight.getControlledLinks(name)
        by_lane = defaultdict(list)
        for link, connections in enumerate(links):
            for incoming, _, _ in connections:
                by_lane[incoming].append(link)
        lanes = [lane for lane in by_lane if not lane.startswith(":")]
        stop_lines += [StopLine(name, tuple(by_lane[lane]), api.lane.getShape(lane)[-1]) for lane in lanes]
        crossings = {link for lane in by_lane if lane.startswith(":") for link in by_lane[lane]}
        crossings -= {link for lane in lanes for link in by_lane[lane]}
        program = read_program([(phase.state, phase.duration) for phase in logic.phases], crossings)
        if program.greens and lanes:
            junctions = sorted({api.edge.getToJunction(api.lane.getEdgeID(lane)) for lane in lanes})
            x, y = np.mean([api.junction.getPosition(junction) for junction in junctions], axis=0).tolist()
            signals[name] = Signal(name, program, _movements(api, links, program, crossings), tuple(lanes), (x, y))

    if not signals:
        raise UserError("The network has no traffic signals to control. netconvert can add them with --tls.guess.")
    if wanted is not None and (not wanted or not signals.keys() >= set(wanted)):
        unknown = ", ".join(name for name in wanted if name not in signals) or "[]"
        known = ", ".join(list(signals)[:25]) + (", ..." if len(signals) > 25 else "")
        raise UserError(f"env.signals: {unknown} is not a road signal of this network. It has {known}")
    chosen = tuple(signal for name, signal in signals.items() if wanted is None or name in wanted)
    return Roads(chosen, tuple(stop_lines), box, cell, sight)


def _movements(api: Any, links: Sequence[Any], program: Program, crossings: set[int]) -> tuple[Movement, ...]:
    groups = defaultdict(list)
    for link, connections in enumerate(links):
        if connections:
            rights = tuple(right_of_way(green[link]) for green in program.greens)
            groups[link in crossings, api.lane.getEdgeID(connections[0][0]), rights].append(link)
    movements = []
    for (is_crossing, _, rights), members in groups.items():
        connections = [connection for link in members for connection in links[link]]
        movements.append(
            Movement(
                links=tuple(members),
                rights=rights,
                incoming=_unique(incoming for incoming, _, _ in connections),
                inside=_unique(lane for _, _, via in connections for lane in through_junction(api, via)),
                exits=_unique(lane for _, outgoing, _ in connections for lane in _onward(api, outgoing)),
                turns=_unique((api.lane.getEdgeID(start), api.lane.getEdgeID(end)) for start, end, _ in connections),
                is_crossing=is_crossing,
            )
        )
    return tuple(movements)


def through_junction(api: Any, lane: str) -> Iterable[str]:
    while lane:
        yield lane
        lane = next((link[4] for link in api.lane.getLinks(lane)), "")


def _onward(api: Any, lane: str) -> Iterable[str]:
    """The lane, and while that is too short to hold a queue, the ones straight ahead up to the next signal."""
    length = 0.0
    while True:
        yield lane
        length += api.lane.getLength(lane)
        ahead = [link for link in api.lane.getLinks(lane) if link[6] == "s" and link[5] not in GREEN + "ryYu"]
        if length >= _EXIT_LENGTH or not ahead:
            return
        lane = ahead[0][0]


def _unique(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))
