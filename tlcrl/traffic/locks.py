"""Finds gridlocks: vehicles that wait for each other, so that no light can free them."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

STANDSTILL = 180.0  # seconds; longer than the default maximum red, so an ordinary queue has moved by then
_NEXT_TO = 60.0  # metres, enough to see across a junction
_ONE_PLACE = 100.0


@dataclass(frozen=True)
class Lock:
    time: float  # on the simulation's clock, when its first vehicle stopped
    junction: str
    position: tuple[float, float]
    vehicles: int  # those that stand in it or queue behind it


def find_locks(api: Any) -> list[Lock]:
    """The oldest first. A lock never clears, so one look at the end of an episode finds them all."""
    vehicle = api.vehicle
    stood = {name: time for name in vehicle.getIDList() if (time := vehicle.getWaitingTime(name)) >= STANDSTILL}
    leaders = {name: (vehicle.getLeader(name, _NEXT_TO) or ("", 0.0)) for name in stood}
    ahead = {name: leader for name, (leader, gap) in leaders.items() if leader and gap <= _NEXT_TO}
    queues = defaultdict(list)
    for name, head in _heads(stood, ahead).items():
        queues[head].append(name)

    places: list[tuple[str, tuple[float, float], list[str]]] = []
    leading = [head for head in queues if head not in ahead]
    astray = [head for head in leading if _is_on_the_wrong_lane(api, head)]
    swapping = Counter(map(vehicle.getRoadID, astray))
    # Any other first vehicle waits at a stop line, for a light or a gap, or for a queue that does move.
    knots = {
        *(head for head in queues if ahead.get(head) in stood),
        *(head for head in leading if vehicle.getLaneID(head).startswith(":")),
        *(head for head in astray if swapping[vehicle.getRoadID(head)] > 1),
    }
    for head in sorted(knots, key=lambda name: (-stood[name], name)):
        position = vehicle.getPosition(head)
        if same := [members for _, other, members in places if math.dist(position, other) < _ONE_PLACE]:
            same[0] += queues[head]
        else:
            places.append((head, position, queues[head]))
    now = api.simulation.getTime()
    return [
        Lock(now - stood[head], api.edge.getToJunction(vehicle.getRoadID(head)), position, len(members))
        for head, position, members in places
    ]


def _heads(stood: dict[str, float], ahead: dict[str, str]) -> dict[str, str]:
    """For each vehicle, the first of its queue. Where the queue is a ring, that is the one that has stood longest."""
    heads: dict[str, str] = {}
    for name in stood:
        chain: dict[str, None] = {}
        while name not in heads and name not in chain and ahead.get(name) in stood:
            chain[name] = None
            name = ahead[name]
        if name in chain:
            name = max([*chain][[*chain].index(name) :], key=stood.__getitem__)
        heads |= dict.fromkeys((*chain, name), heads.get(name, name))
    return heads


def _is_on_the_wrong_lane(api: Any, name: str) -> bool:
    lane = api.vehicle.getLaneID(name)
    onward = api.vehicle.getRoute(name)[api.vehicle.getRouteIndex(name) + 1 :][:1]
    return bool(onward) and all(api.lane.getEdgeID(link[0]) != onward[0] for link in api.lane.getLinks(lane))
