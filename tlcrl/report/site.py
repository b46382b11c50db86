"""The signals and their approaches, as the report names and draws them."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tlcrl.traffic.junctions import is_for_walkers, name_of
from tlcrl.traffic.roads import Roads, Signal

_MOST_ROOM = 1000.0  # metres; a road is followed back no further
_SHORTEST_CLOSURE = 40.0  # metres of lane, so that others can get round a car that stands on it


@dataclass(frozen=True)
class Approach:
    """A road that ends at a signal's stop line."""

    signal: str
    edge: str
    name: str
    links: tuple[int, ...]
    room: float  # metres back to the signal before, or to where the road begins
    course: np.ndarray  # [P, 2], from the stop line backwards
    closable: str | None  # a lane on the way that is long enough to be closed
    has_spare_lane: bool  # beside that one


def read_approaches(api: Any, roads: Roads) -> list[Approach]:
    lights = api.trafficlight
    signalled = {api.lane.getEdgeID(lane) for name in lights.getIDList() for lane in lights.getControlledLanes(name)}
    return [approach for signal in roads.signals for approach in _approaches(api, signal, signalled)]


def _approaches(api: Any, signal: Signal, signalled: Collection[str]) -> Iterator[Approach]:
    by_edge: dict[str, dict[int, Any]] = {}
    for link, connections in enumerate(api.trafficlight.getControlledLinks(signal.id)):
        for connection in connections:
            if not is_for_walkers(connection) and not connection[0].startswith(":"):
                by_edge.setdefault(api.lane.getEdgeID(connection[0]), {})[link] = connection
    for edge, links in by_edge.items():
        way = list(_way_back(api, edge, signalled))
        name = name_of(api, list(links.values())[:1]).rpartition(":")[0]
        course = np.concatenate([_middle_lane(api, each)[::-1] for each, _ in way])
        closable = _closable(api, [each for each, _ in way])
        yield Approach(signal.id, edge, name, tuple(links), way[-1][1], course, *closable)


def _way_back(api: Any, edge: str, signalled: Collection[str]) -> Iterator[tuple[str, float]]:
    """Each edge against the traffic, and how far its beginning is from the stop line. It goes straight where it can."""
    distance, seen = 0.0, set()
    while edge not in seen:
        seen.add(edge)
        distance += api.lane.getLength(f"{edge}_0")
        yield edge, distance
        feeders = [
            (link[6] == "s", api.edge.getLaneNumber(earlier), earlier, link[7])
            for earlier in api.junction.getIncomingEdges(api.edge.getFromJunction(edge))
            if not earlier.startswith(":")
            for lane in _lanes(api, earlier)
            for link in api.lane.getLinks(lane)
            if link[6] not in "tT" and api.lane.getEdgeID(link[0]) == edge
        ]
        if not feeders or distance >= _MOST_ROOM or any(feeder[2] in signalled for feeder in feeders):
            return
        *_, edge, across = max(feeders)
        distance += across


def _lanes(api: Any, edge: str) -> list[str]:
    return [f"{edge}_{number}" for number in range(api.edge.getLaneNumber(edge))]


def _middle_lane(api: Any, edge: str) -> np.ndarray:
    lanes = _lanes(api, edge)
    return np.array(api.lane.getShape(lanes[len(lanes) // 2]))


def car_lanes(api: Any, edge: str) -> list[str]:
    return [lane for lane in _lanes(api, edge) if "passenger" not in api.lane.getDisallowed(lane)]


def _closable(api: Any, edges: Sequence[str]) -> tuple[str | None, bool]:
    """The kerbside lane nearest to the stop line, preferably on a stretch with a second."""
    long_enough = (edge for edge in edges if api.lane.getLength(f"{edge}_0") >= _SHORTEST_CLOSURE)
    stretches = [lanes for edge in itertools.islice(long_enough, 2) if (lanes := car_lanes(api, edge))]
    lanes = max(stretches, key=lambda lanes: len(lanes) > 1, default=[])
    return (lanes[0] if lanes else None), len(lanes) > 1
