"""Which signal feeds which, worked out from a running SUMO."""

import functools
import heapq
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tlcrl.interface import Layout
from tlcrl.traffic.roads import Roads

_REACH = 1000.0  # metres of road; over side streets and without a limit, every signal of a city would feed every other


def read_layout(api: Any, roads: Roads) -> Layout:
    @functools.cache
    def road(edge: str) -> tuple[float, frozenset[str]]:
        """Its length, and the edges that follow it without a U-turn."""
        lanes = [f"{edge}_{number}" for number in range(api.edge.getLaneNumber(edge))]
        onward = (
            api.lane.getEdgeID(link[0]) for lane in lanes for link in api.lane.getLinks(lane) if link[6] not in "tT"
        )
        return api.lane.getLength(lanes[0]), frozenset(name for name in onward if not name.startswith(":"))

    turns = [[turn for m in signal.movements if not m.is_crossing for turn in m.turns] for signal in roads.signals]
    approaches = {start: number for number, own in enumerate(turns) for start, _ in own}
    feeds = np.zeros((len(turns), len(turns)), bool)
    for number, own in enumerate(turns if len(turns) > 1 else ()):
        for exit_edge in {end for _, end in own}:
            feeds[number, list(_reached(exit_edge, road, approaches))] = True
    np.fill_diagonal(feeds, False)
    centres = np.array([signal.centre for signal in roads.signals])
    return Layout(tuple(signal.id for signal in roads.signals), roads.rights[:, 0] >= 0, roads.rights, feeds, centres)


def _reached(
    start: str, road: Callable[[str], tuple[float, frozenset[str]]], approaches: Mapping[str, int]
) -> Iterator[int]:
    """The signals that are met first on each way from `start`: those within reach, and the nearest in any case."""
    frontier, seen, has_found = [(road(start)[0], start)], {start}, False
    while frontier:
        distance, edge = heapq.heappop(frontier)
        if has_found and distance > _REACH:
            return
        if edge in approaches:
            has_found = True
            yield approaches[edge]
            continue
        for onward in road(edge)[1] - seen:
            seen.add(onward)
            heapq.heappush(frontier, (distance + road(onward)[0], onward))
