"""The lanes on which sensors lie, worked out from a running SUMO."""

import heapq
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tlcrl.traffic.roads import Roads
from tlcrl.traffic.snapshot import Snapshot

SPACING = 7.5  # metres from one queued vehicle to the next
_UNSERVED = 4.0  # seconds of green after which a vehicle that still stands at the line must want another movement


@dataclass(frozen=True)
class StopLane:
    """A lane that ends at a stop line."""

    name: str
    movements: tuple[int, ...]  # the most likely first
    speed: float  # its limit
    course: np.ndarray  # [3, P]: metres from the stop line, x and y, going against the traffic


class Lanes:
    """Lanes go by their numbers in `roads.lanes`. An approach is a road that ends at a stop line, and has a number."""

    def __init__(self, api: Any, roads: Roads) -> None:
        driven = {number: movement for number, movement in roads.movements.items() if not movement.walks}
        edges = list(dict.fromkeys(movement.turns[0][0] for movement in driven.values()))
        self.approaches = len(edges)
        self.approach_of = np.full(roads.nowhere + 1, -1)  # by movement; -1 for walkers and for none
        self.approach_of[list(driven)] = [edges.index(movement.turns[0][0]) for movement in driven.values()]
        self.for_walkers = (self.approach_of[:-1] < 0).reshape(len(roads.signals), -1)

        served = defaultdict(list)
        for number, movement in driven.items():
            for name in movement.incoming:
                served[name].append(number)
        feeders = _feeders(api, roads.lanes.keys() - served.keys())
        self.stop_lanes: dict[int, StopLane] = {}
        self._reached: defaultdict[tuple[int, int], list[int]] = defaultdict(list)  # by lane and approach
        self._for_cars: list[list[int]] = [[] for _ in edges]
        self.own_reach = np.zeros(len(edges))  # metres from the stop line to the scenario's furthest detector
        detectors = _detectors(api)
        for name, numbers in served.items():
            lane, approach = roads.lanes[name], int(self.approach_of[numbers[0]])
            likely = sorted(numbers, key=lambda number: _unlikeliness(api, name, driven[number]))
            course = _course(api, name, feeders, roads.sight)
            self.stop_lanes[lane] = StopLane(name, tuple(likely), api.lane.getMaxSpeed(name), course)
            self._for_cars[approach] += [lane] * ("passenger" not in api.lane.getDisallowed(name))
            for earlier, start in _upstream(api, name, feeders, roads.sight):
                self._reached[roads.lanes[earlier], approach].append(lane)
                if earlier in detectors and api.lane.getEdgeID(earlier) in _road_of(api, name, feeders, roads.sight):
                    self.own_reach[approach] = max(self.own_reach[approach], start - detectors[earlier])
        self._likeliest = np.arange(roads.nowhere + 1)
        for number, movement in driven.items():
            self._likeliest[number] = self.stop_lanes[roads.lanes[movement.incoming[0]]].movements[0]
        self._first_lane = {number: roads.lanes[movement.incoming[0]] for number, movement in driven.items()}

    def of_approaches(self, chosen: np.ndarray) -> list[int]:
        """The stop lanes of the approaches that are marked."""
        return [number for number, lane in self.stop_lanes.items() if chosen[self.approach_of[lane.movements[0]]]]

    def heading_for(self, name: str, lane: int, movement: int) -> int:
        """The stop lane in which a sensor would expect a vehicle. Where its lane forks, its name decides."""
        approach = int(self.approach_of[movement])
        options = self._reached.get((lane, approach)) or self._for_cars[approach] or [self._first_lane[movement]]
        return options[zlib.crc32(name.encode()) % len(options)]

    def likely_movement(self, snapshot: Snapshot, lane: int, stood: float) -> int:
        """For all in a lane, as no sensor knows who will turn. `stood` is how long the first has stood at the line."""
        likeliest, *others = self.stop_lanes[lane].movements
        if not others or stood < _UNSERVED:
            return likeliest
        signal, width = likeliest // snapshot.roads.most_movements, snapshot.roads.most_movements
        rights = snapshot.roads.rights[signal, :, snapshot.green[signal]]
        if not rights[likeliest % width] or snapshot.green_age[signal] < _UNSERVED:
            return likeliest
        return min((likeliest, *others), key=lambda movement: rights[movement % width])

    def by_lane(self, counts: np.ndarray) -> np.ndarray:
        """Counts by movement, [n, most movements], as a sensor would give them to each lane's likeliest."""
        return np.bincount(self._likeliest[:-1], counts.ravel(), counts.size).reshape(counts.shape)


def _feeders(api: Any, lanes: Iterable[str]) -> Mapping[str, Sequence[str]]:
    """By lane, those of `lanes` that lead into it, the one from straight behind first."""
    feeders = defaultdict(list)
    for lane in lanes:
        for link in api.lane.getLinks(lane):
            feeders[link[4] or link[0]].append((link[6] != "s", lane))
    return {lane: [name for _, name in sorted(own)] for lane, own in feeders.items()}


def _upstream(api: Any, lane: str, feeders: Mapping[str, Sequence[str]], reach: float) -> Iterator[tuple[str, float]]:
    """The lanes from which it is reached without changing lanes, and how far each begins from its end."""
    frontier, seen = [(api.lane.getLength(lane), lane)], {lane}
    while frontier:
        start, lane = heapq.heappop(frontier)
        yield lane, start
        for earlier in feeders.get(lane, ()) if start < reach else ():
            if earlier not in seen:
                seen.add(earlier)
                heapq.heappush(frontier, (start + api.lane.getLength(earlier), earlier))


def _straight_back(api: Any, lane: str, feeders: Mapping[str, Sequence[str]], reach: float) -> list[str]:
    way, metres = [lane], api.lane.getLength(lane)
    while metres < reach and (earlier := feeders.get(way[-1])) and earlier[0] not in way:
        way.append(earlier[0])
        metres += api.lane.getLength(earlier[0])
    return way


def _road_of(api: Any, lane: str, feeders: Mapping[str, Sequence[str]], reach: float) -> set[str]:
    """The edges of the approach itself, without its side streets."""
    return set(map(api.lane.getEdgeID, _straight_back(api, lane, feeders, reach)))


def _course(api: Any, lane: str, feeders: Mapping[str, Sequence[str]], reach: float) -> np.ndarray:
    points = np.concatenate([api.lane.getShape(each)[::-1] for each in _straight_back(api, lane, feeders, reach)])
    return np.vstack([np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum()), points.T])


def _detectors(api: Any) -> dict[str, float]:
    """By lane, where the first of the scenario's own detectors begins."""
    places = [
        (kind.getPosition(name), kind.getLaneID(name))
        for kind in (api.inductionloop, api.lanearea)
        for name in kind.getIDList()
        if not name.startswith("TLS")  # SUMO lays these itself, for its actuated programs
    ]
    return {lane: position for position, lane in sorted(places, reverse=True)}


def _unlikeliness(api: Any, lane: str, movement: Any) -> tuple[bool, int]:
    """Most traffic goes straight on, and the least takes turns that must give way."""
    ahead = {api.lane.getEdgeID(link[0]) for link in api.lane.getLinks(lane) if link[6] == "s"}
    return ahead.isdisjoint(end for _, end in movement.turns), movement.rights.count(1)
