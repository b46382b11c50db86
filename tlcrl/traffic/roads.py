"""The fixed facts about the controlled signals."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tlcrl.traffic.approaches import Approaches
from tlcrl.traffic.signals.plan import Plan
from tlcrl.traffic.signals.programs import Link

CAR_LENGTH = 7.5  # metres, with the gap


@dataclass(frozen=True)
class Movement:
    """The links from one approach that always show the same light."""

    links: tuple[int, ...]
    rights: tuple[int, ...]  # in each green: 0 stop, 1 permissive, 2 protected
    incoming: tuple[str, ...]  # lanes
    inside: tuple[str, ...]
    exits: tuple[str, ...]
    room: float  # metres of lane on the exits
    turns: tuple[tuple[str, str], ...]  # from edge, to edge
    is_crossing: bool
    walks: tuple[tuple[str, str], ...] = ()  # lanes: from a kerb onto a crossing, or from a crossing to its far kerb
    name: str = ""


@dataclass(frozen=True)
class Signal:
    id: str
    program: Plan
    movements: tuple[Movement, ...]
    lanes: tuple[str, ...]  # incoming, for vehicles
    centre: tuple[float, float]
    connections: tuple[tuple[tuple[str, str], ...], ...] = ()  # by link, each from a lane to a lane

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
    surroundings: dict[str, int]  # for each lane within sight of a signal by road, the movement that is nearest
    keep_clear: frozenset[str]  # of those, the lanes in junctions on which a standing vehicle is in others' way
    box: int  # cells along a side of the square around each signal
    cell: float
    sight: float
    lengths: Mapping[str, float] = field(default_factory=dict)  # of `lanes`
    least: tuple[int, int, int] = (0, 0, 0)  # movements, greens and incoming lanes that the tables have room for

    def widened(self, movements: int, greens: int, lanes: int) -> Roads:
        """With tables that are at least that wide, so that they agree with those of other networks."""
        old, new = self.most_movements, max(self.most_movements, movements)
        surroundings = {lane: number // old * new + number % old for lane, number in self.surroundings.items()}
        return replace(self, surroundings=surroundings, least=(movements, greens, lanes))

    @cached_property
    def most_movements(self) -> int:
        return max(self.least[0], *(len(signal.movements) for signal in self.signals))

    @cached_property
    def approaches(self) -> Approaches:
        return Approaches(self)

    @cached_property
    def most_greens(self) -> int:
        return max(self.least[1], *(len(signal.program.greens) for signal in self.signals))

    @cached_property
    def most_lanes(self) -> int:
        return max(self.least[2], *(len(signal.lanes) for signal in self.signals))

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
    def giving_way(self) -> np.ndarray:
        """int [2, pairs]: a movement, and a foe that has priority over it in some stage."""
        pairs = []
        for number, minor in self.movements.items():
            foes = frozenset().union(*(link.foes for link in self.links_of(number)))
            signal, place = divmod(number, self.most_movements)
            pairs += [
                (number, other)
                for other, major in enumerate(self.signals[signal].movements, number - place)
                if foes.intersection(major.links) and (1, 2) in zip(minor.rights, major.rights, strict=True)
            ]
        return np.array(pairs, dtype=np.intp).reshape(-1, 2).T

    def links_of(self, movement: int) -> list[Link]:
        links = self.signals[movement // self.most_movements].program.links
        return [links[link] for link in self.movements[movement].links]

    @cached_property
    def even_shares(self) -> np.ndarray:
        """[n, most movements], summing to 1 over each signal's movements."""
        exists = self.rights[..., 0] >= 0
        return exists / exists.sum(axis=1, keepdims=True)

    @cached_property
    def lanes(self) -> dict[str, int]:
        """A number for each lane at or around a controlled junction. All others share the next."""
        names = (lane for m in self.movements.values() for lane in (*m.incoming, *m.inside, *m.exits))
        return {lane: number for number, lane in enumerate(dict.fromkeys((*names, *self.surroundings)))}

    @cached_property
    def incoming_lanes(self) -> np.ndarray:
        """int [n, most lanes], to index `per_lane` with."""
        return self.lane_table((signal.lanes for signal in self.signals), self.most_lanes)

    @cached_property
    def outgoing_lanes(self) -> np.ndarray:
        """int [n, most lanes], to index `per_lane` with."""
        return self.lane_table(sorted({lane for m in signal.movements for lane in m.exits}) for signal in self.signals)

    @cached_property
    def exit_lanes(self) -> np.ndarray:
        """int [movements, most lanes], to index `per_lane` with."""
        return self.lane_table(self.movements[m].exits if m in self.movements else () for m in range(self.nowhere))

    @cached_property
    def movement_inside(self) -> np.ndarray:
        """By lane number, the movement that crosses the junction on that lane."""
        table = np.full(len(self.lanes) + 1, self.nowhere)
        for number, movement in self.movements.items():
            table[[self.lanes[lane] for lane in movement.inside]] = number
        return table

    @cached_property
    def movement_near(self) -> np.ndarray:
        """By lane number, the nearest movement."""
        return np.array([*(self.surroundings.get(lane, self.nowhere) for lane in self.lanes), self.nowhere])

    @cached_property
    def must_stay_clear(self) -> np.ndarray:
        """bool, by lane number."""
        return np.array([*(lane in self.keep_clear for lane in self.lanes), False])

    def per_lane(self, lane: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Vehicles' `weights`, or their count, summed by lane. The lane tables pad with a last entry of zero."""
        return np.bincount(lane, weights, len(self.lanes) + 2)

    def per_movement(self, movement: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Vehicles' `weights`, or their count, summed into [n, most movements]."""
        return np.bincount(movement, weights, self.nowhere + 1)[:-1].reshape(len(self.signals), -1)

    def cells(self, position: np.ndarray) -> tuple[Any, np.ndarray]:
        """For points [V, 2]: whether each is in each signal's box, and in which cell, north-west first. Both [n, V]."""
        place = np.floor((position.T[:, None] - self._corners) / self._cell_sides).astype(np.intp)
        fits = place.view(np.uintp) < self.box  # negative numbers become huge
        return fits[0] & fits[1], place[1] * self.box + place[0]

    def in_boxes(self, position: np.ndarray) -> Any:
        """bool [n, V]."""
        return self.cells(position)[0]

    @cached_property
    def around_boxes(self) -> tuple[float, ...]:
        """The west, south, east and north edges of a rectangle that holds every box, whatever the rounding."""
        centres, half = np.array([signal.centre for signal in self.signals]), self.box * self.cell / 2 + 1e-6
        return (*(centres.min(axis=0) - half).tolist(), *(centres.max(axis=0) + half).tolist())

    @cached_property
    def visible_stop_lines(self) -> tuple[StopLine, ...]:
        """Those that are in some signal's box."""
        inside = self.in_boxes(np.array([line.position for line in self.stop_lines]))
        return tuple(line for line, seen in zip(self.stop_lines, inside.any(axis=0), strict=True) if seen)

    @cached_property
    def _corners(self) -> np.ndarray:
        half = self.box * self.cell / 2
        return (np.array([signal.centre for signal in self.signals]) + np.array([-half, half])).T[..., None]

    @cached_property
    def _cell_sides(self) -> np.ndarray:
        return np.array([[[self.cell]], [[-self.cell]]])

    def lane_table(self, rows: Iterable[Sequence[str]], least: int = 0) -> np.ndarray:
        numbers = [[self.lanes[lane] for lane in row] for row in rows]
        width = max(least, *map(len, numbers))
        return np.array([row + [len(self.lanes) + 1] * (width - len(row)) for row in numbers], dtype=np.intp)
