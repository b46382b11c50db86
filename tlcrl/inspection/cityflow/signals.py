"""A CityFlow intersection's phases as a SUMO program. A state here has one letter for each road link."""

import math
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise

from tlcrl.inspection.cityflow.formats import Intersection, LightPhase, Road, RoadLink
from tlcrl.traffic.signals.programs import Link

_RANK = {"turn_right": 0, "turn_left": 1, "go_straight": 2}
_ASIDE = 1e-3  # radians; on a two-way road, those who come and those who go each keep to their right


def stages(node: Intersection, wanted: Collection[int] | None = None) -> list[LightPhase]:
    """The phases that are actions, or of those the `wanted` ones by their number in the file."""
    phases = enumerate(node.traffic_light.lightphases)
    return [phase for number, phase in phases if (not wanted or number in wanted) and not _is_clearance(node, phase)]


def program(node: Intersection, greens: list[LightPhase], roads: Mapping[str, Road]) -> Iterator[tuple[str, float]]:
    """Each state and its seconds. CityFlow has no yellow, so that takes the first seconds of the clearance."""
    speed = max(lane.max_speed for link in node.road_links for lane in roads[link.start_road].lanes)
    yellow = Link(speed=speed).usual_yellow
    clearance = max((phase.time for phase in node.traffic_light.lightphases if _is_clearance(node, phase)), default=0)
    states = [_state(node, green.available_road_links, roads) for green in greens]
    for green, (state, following) in zip(greens, pairwise([*states, states[0]]), strict=True):
        yield state, max(green.time, 1)
        change = "".join("y" if now != "r" and then == "r" else now for now, then in zip(state, following, strict=True))
        if change != state:
            yield change, yellow
            if clearance > yellow:
                yield change.replace("y", "r"), clearance - yellow


def _is_clearance(node: Intersection, phase: LightPhase) -> bool:
    """It opens nothing, or only right turns that a phase for other traffic opens too."""

    def only_turns_right(other: LightPhase) -> bool:
        return all(node.road_links[link].type == "turn_right" for link in other.available_road_links)

    others = [other.available_road_links for other in node.traffic_light.lightphases if not only_turns_right(other)]
    return only_turns_right(phase) and phase.available_road_links <= frozenset().union(*others)


def _state(node: Intersection, opened: Collection[int], roads: Mapping[str, Road]) -> str:
    """Right turns always give way, and so does any link whose path meets that of an open link of at least its rank."""

    def light(own: RoadLink) -> str:
        rivals = (node.road_links[other] for other in opened if _RANK[node.road_links[other].type] >= _RANK[own.type])
        return "g" if own.type == "turn_right" or any(_meet(own, rival, roads) for rival in rivals) else "G"

    return "".join(light(link) if number in opened else "r" for number, link in enumerate(node.road_links))


def _meet(first: RoadLink, second: RoadLink, roads: Mapping[str, Road]) -> bool:
    """Two paths cross if the ends of the one lie on different sides of the other, going round the junction."""

    def ends(link: RoadLink) -> list[float]:
        legs = (roads[link.start_road].points[:-3:-1], _ASIDE), (roads[link.end_road].points[:2], -_ASIDE)
        return [(math.atan2(far.y - near.y, far.x - near.x) + aside) % math.tau for (near, far), aside in legs]

    if first.start_road == second.start_road:
        return False
    low, high = sorted(ends(first))
    return first.end_road == second.end_road or sum(low < angle < high for angle in ends(second)) == 1
