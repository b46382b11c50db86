"""A CityFlow flow file as SUMO routes."""

import heapq
import math
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise

from tlcrl.errors import UserError
from tlcrl.inspection.cityflow.formats import Entry, LightPhase, Roadnet, VehicleType
from tlcrl.inspection.cityflow.network import length_of

_ENDLESS = -1
# CityFlow's drivers are all alike, and take the lane for their next turn and stay in it.
_DRIVING = {"sigma": "0", "speedDev": "0", "lcKeepRight": "0", "lcSpeedGain": "0", "lcStrategic": "100"}


def last_departure(entries: Sequence[Entry]) -> float:
    """Of those entries that end."""
    return max(max(entry.start_time, entry.end_time) for entry in entries)


def routes_of(
    entries: Sequence[Entry], roadnet: Roadnet, signals: Mapping[str, list[LightPhase]], seconds: int
) -> tuple[ET.Element, int]:
    """The route file's contents for an episode of that length, and its number of vehicles."""
    routes, types, total = ET.Element("routes"), dict[VehicleType, str](), 0
    for kind in dict.fromkeys(entry.vehicle for entry in entries):
        types[kind] = f"type{len(types)}"
        ET.SubElement(routes, "vType", {"id": types[kind]} | _attributes(kind) | _DRIVING)
    complete = cache(_Router(roadnet, signals).complete)
    for number, entry in sorted(enumerate(entries), key=lambda pair: pair[1].start_time):
        try:
            edges, count = complete(entry.route), _count(entry, seconds)
        except UserError as error:
            raise UserError(f"entry {number}: {error}") from None
        keys = {"id": f"flow_{number}", "type": types[entry.vehicle], "departLane": "best", "departSpeed": "0"}
        if count == 1:
            element = ET.SubElement(routes, "vehicle", keys, depart=str(entry.start_time))
        elif count:
            times = {"begin": str(entry.start_time), "period": str(entry.interval), "number": str(count)}
            element = ET.SubElement(routes, "flow", keys | times)
        else:
            continue
        ET.SubElement(element, "route", edges=" ".join(edges))
        total += count
    ET.indent(routes)
    return routes, total


def _attributes(kind: VehicleType) -> dict[str, str]:
    numbers = {"length": kind.length, "width": kind.width, "minGap": kind.min_gap, "maxSpeed": kind.max_speed}
    numbers |= {"accel": kind.usual_pos_acc, "decel": kind.usual_neg_acc, "tau": kind.headway_time}
    return {key: str(value) for key, value in numbers.items()}


def _count(entry: Entry, seconds: int) -> int:
    """The vehicles that set out within the episode, whose last step is at `seconds` - 1."""
    if entry.end_time != _ENDLESS and entry.end_time < entry.start_time:
        raise UserError(f"its endTime, {entry.end_time:g}, is before its startTime, {entry.start_time:g}")
    if entry.end_time != entry.start_time and entry.interval < 0.001:
        raise UserError(f"its interval of {entry.interval:g} s would give vehicles without end")
    span = min(math.inf if entry.end_time == _ENDLESS else entry.end_time, seconds - 1) - entry.start_time
    return int(span == 0) if span <= 0 else math.floor(round(span / entry.interval, 6)) + 1


class _Router:
    def __init__(self, roadnet: Roadnet, signals: Mapping[str, list[LightPhase]]) -> None:
        self._lengths = {name: length_of(road, roadnet) for name, road in roadnet.roads.items()}
        self._onward: dict[str, list[str]] = defaultdict(list)
        self._always_red: dict[tuple[str, str], str] = {}
        for node in roadnet.junctions:
            for number, link in enumerate(node.road_links):
                if node.id in signals and not any(number in phase.available_road_links for phase in signals[node.id]):
                    self._always_red[link.start_road, link.end_road] = node.id
                elif link.lane_links:
                    self._onward[link.start_road].append(link.end_road)

    def complete(self, route: tuple[str, ...]) -> list[str]:
        """With each gap filled by the shortest way."""
        if unknown := [name for name in route if name not in self._lengths]:
            raise UserError(f"the roadnet has no road {unknown[0]}")
        return [route[0], *(road for start, end in pairwise(route) for road in self._way(start, end))]

    def _way(self, start: str, end: str) -> tuple[str, ...]:
        """The roads after `start`."""
        if node := self._always_red.get((start, end)):
            raise UserError(f"no phase of intersection {node} lets it go from road {start} to road {end}")
        frontier: list[tuple[float, str, tuple[str, ...]]] = [(0, start, ())]
        seen = {start}
        while frontier:
            distance, road, way = heapq.heappop(frontier)
            if road == end:
                return way
            for onward in set(self._onward[road]) - seen:
                seen.add(onward)
                heapq.heappush(frontier, (distance + self._lengths[onward] * (onward != end), onward, (*way, onward)))
        raise UserError(f"there is no way from road {start} to road {end}")
