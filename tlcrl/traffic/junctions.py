"""A signal's links, from a running SUMO and from what only its files tell: who conflicts with whom, and `minDur`."""

import math
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sumolib.miscutils import openz

from tlcrl.errors import UserError
from tlcrl.traffic.signals.programs import Link

Connection = tuple[str, str, str]  # lanes: from, to and via
_CROSSING, _KERB = re.compile(r":.*_c\d+_0"), re.compile(r":.*_w\d+_0")  # as netconvert names their lanes
_COMPASS = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")
_TURNS = {"s": "straight", "l": "left", "L": "half left", "r": "right", "R": "half right", "t": "U-turn", "T": "U-turn"}


class Files:
    """One pass over the network and the additional files of a simulation."""

    def __init__(self, api: Any) -> None:
        self.phases: dict[tuple[str, str], list[dict[str, str]]] = {}  # by signal and program, as written
        self.junctions: dict[str, tuple[list[str], list[str]]] = {}  # incoming lanes, and each request's `foes`
        for element in elements(option_files(api, "net-file", "additional-files"), ("tlLogic", "junction")):
            if element.tag == "tlLogic" and (phases := element.findall("phase")):
                self.phases[element.get("id", ""), element.get("programID", "")] = [dict(p.attrib) for p in phases]
            elif element.get("type", "").startswith("traffic_light"):
                foes = [request.get("foes", "") for request in element.iter("request")]
                self.junctions[element.get("id", "")] = element.get("incLanes", "").split(), foes


def option_files(api: Any, *options: str) -> list[Path]:
    return [Path(name) for option in options for name in api.simulation.getOption(option).split(",") if name]


def elements(paths: Iterable[Path], tags: Sequence[str]) -> Iterator[ET.Element]:
    """Those with these tags, also from included files."""
    for path in paths:
        try:
            with openz(str(path), "rb") as file:
                for _, element in ET.iterparse(file):
                    if element.tag == "include":
                        yield from elements([path.parent / element.attrib["href"]], tags)
                    elif element.tag in tags:
                        yield element
                    if element.tag in (*tags, "edge", "connection", "vehicle"):
                        element.clear()
        except (OSError, ET.ParseError) as error:
            raise UserError(f"{path}, which the simulation has loaded, cannot be read: {error}") from None


def is_crossing(lane: str) -> bool:
    return bool(_CROSSING.fullmatch(lane))


def is_for_walkers(connection: Connection) -> bool:
    """A crossing with a second link index has a connection that leaves it, for those who walk the other way."""
    return is_crossing(connection[0]) or is_crossing(connection[1])


def through_junction(api: Any, lane: str) -> Iterable[str]:
    while lane:
        yield lane
        lane = next((link[4] for link in api.lane.getLinks(lane)), "")


def read_links(api: Any, files: Files, controlled: Sequence[Sequence[Connection]], size: int) -> tuple[Link, ...]:
    """One for each of the `size` letters of a state. `controlled` holds each letter's connections."""
    junctions = {api.edge.getToJunction(api.lane.getEdgeID(start)) for each in controlled for start, _, _ in each}
    requests = dict(
        request for junction in junctions & files.junctions.keys() for request in _requests(api, files, junction)
    )
    # A second stop line inside the junction, or a crossing's other end, shares the request of the first.
    own = [{requests.get(c[:2]) or requests.get(c[0]) for c in each} - {None} for each in controlled]
    users: dict[tuple[str, int], set[int]] = {}
    for link, each in enumerate(own):
        for request in each:
            users.setdefault(request, set()).add(link)  # type: ignore[arg-type]

    links = []
    for link, connections in enumerate(controlled):
        driven = [connection for connection in connections if not is_for_walkers(connection)]
        walked = [lane for connection in connections for lane in connection[:2] if is_crossing(lane)]
        foes = {
            other
            for junction, request in filter(None, own[link])
            for foe, flag in enumerate(reversed(files.junctions[junction][1][request]))
            if flag == "1"
            for other in users.get((junction, foe), ())
        }
        links.append(
            Link(
                name=name_of(api, connections),
                speed=max((api.lane.getMaxSpeed(start) for start, _, _ in driven), default=0.0),
                path=max((_path(api, connection) for connection in driven), default=0.0),
                crossing=max(map(api.lane.getLength, walked), default=0.0),
                foes=frozenset(foes - {link}),
                position=api.lane.getShape(connections[0][0])[-1],
            )
            if connections
            else Link()
        )
    return (*links, *[Link()] * (size - len(links)))


def _requests(api: Any, files: Files, junction: str) -> Iterator[tuple[Any, tuple[str, int]]]:
    """SUMO numbers a junction's connections lane by lane. Each is given by its two lanes, and by those inside."""
    lanes, foes = files.junctions[junction]
    ways = (
        (start, link[0], link[4])
        for start in lanes
        for link in api.lane.getLinks(start)
        if not _KERB.fullmatch(link[0]) and (not _KERB.fullmatch(start) or is_crossing(link[0]))
    )
    for request, (start, end, via) in zip(range(len(foes)), ways, strict=False):
        for key in ((start, end), *through_junction(api, via), *filter(is_crossing, [end])):
            yield key, (junction, request)


def _path(api: Any, connection: Connection) -> float:
    start, end, via = connection
    if not via:  # a network without lanes inside its junctions
        return math.dist(api.lane.getShape(start)[-1], api.lane.getShape(end)[0])
    return sum(map(api.lane.getLength, through_junction(api, via)))


def name_of(api: Any, connections: Sequence[Connection]) -> str:
    """Such as "Main Street from the north: left, straight"."""
    turns: dict[str, dict[str, None]] = {}
    for start, end, _ in connections:
        if is_for_walkers((start, end, "")):
            crossing = end if is_crossing(end) else start
            centre = api.junction.getPosition(api.edge.getToJunction(api.lane.getEdgeID(crossing)))
            turns[f"crossing on the {_compass(centre, np.mean(api.lane.getShape(crossing), axis=0))} side"] = {}
            continue
        behind, line = api.lane.getShape(start)[-2:]
        street = "second stop line" if start[0] == ":" else api.edge.getStreetName(api.lane.getEdgeID(start))
        turn = next((link[6] for link in api.lane.getLinks(start) if link[0] == end), "s")
        turns.setdefault(f"{street} from the {_compass(line, behind)}".strip(), {})[_TURNS.get(turn, "straight")] = None
    return "; ".join(f"{origin}: {', '.join(each)}" if each else origin for origin, each in turns.items())


def _compass(origin: Sequence[float], point: Any) -> str:
    return _COMPASS[round(math.atan2(point[1] - origin[1], point[0] - origin[0]) / (math.pi / 4)) % 8]
