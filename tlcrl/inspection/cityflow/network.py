"""A CityFlow roadnet as a SUMO network."""

import math
import re
import xml.etree.ElementTree as ET
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from tlcrl.inspection.cityflow.formats import Intersection, LightPhase, Road, Roadnet
from tlcrl.inspection.cityflow.signals import program
from tlcrl.traffic.tools import run_tool

_TURNING_SPEED = 8.3333  # m/s, as in CityFlow
_SHORTEST_LANE = 1.0
_OPTIONS = (
    *("--no-turnarounds", "--offset.disable-normalization", "--precision", 3),
    *("--junctions.limit-turn-speed", -1),  # each turn has its speed already
)


def length_of(road: Road, roadnet: Roadnet) -> float:
    """A real intersection cuts its width off each lane."""
    ends = (roadnet.intersections[name] for name in (road.start_intersection, road.end_intersection))
    whole = sum(math.hypot(a.x - b.x, a.y - b.y) for a, b in pairwise(road.points))
    return max(whole - sum(end.width for end in ends if not end.virtual), _SHORTEST_LANE)


def write_network(roadnet: Roadnet, signals: Mapping[str, list[LightPhase]], path: Path) -> None:
    """`signals` has the stages of each intersection that is one. netconvert's own inputs are left beside `path`."""
    nodes, edges, connections, logics = map(ET.Element, ("nodes", "edges", "connections", "tlLogics"))
    for node in roadnet.intersections.values():
        kind = "traffic_light" if node.id in signals else "priority"
        ET.SubElement(nodes, "node", id=node.id, x=str(node.point.x), y=str(node.point.y), type=kind)
    for node in roadnet.junctions:
        ways = _connections(node, roadnet.roads)
        connections.extend(ET.Element("connection", keys) for _, keys in ways)
        if node.id in signals:
            logic = ET.SubElement(logics, "tlLogic", id=node.id, type="static", programID="0", offset="0")
            for state, seconds in program(node, signals[node.id], roadnet.roads):
                ET.SubElement(logic, "phase", duration=f"{seconds:g}", state="".join(state[link] for link, _ in ways))
            for index, (_, keys) in enumerate(ways):
                ET.SubElement(logics, "connection", keys, tl=node.id, linkIndex=str(index))
    connected = {connection.attrib["from"] for connection in connections}
    for road in roadnet.roads.values():
        edges.append(_edge(road, roadnet))
        if road.id not in connected:  # or netconvert would guess where it leads
            ET.SubElement(connections, "connection", {"from": road.id})

    inputs = {"node": nodes, "edge": edges, "connection": connections, "tllogic": logics}
    for kind, root in inputs.items():
        ET.ElementTree(root).write(path.with_name(f"{kind}.xml"), encoding="utf-8")
    files = (f"--{kind}-files={kind}.xml" for kind in inputs)
    run_tool("netconvert", *files, *_OPTIONS, "-o", path.name, cwd=path.parent)
    # Its heading holds the time of day, and a run is known by the contents of its files.
    path.write_bytes(re.sub(rb"<!--.*?-->\s*", b"", path.read_bytes(), count=1, flags=re.DOTALL))


def _edge(road: Road, roadnet: Roadnet) -> ET.Element:
    keys = {"id": road.id, "from": road.start_intersection, "to": road.end_intersection}
    shape, speed = " ".join(f"{p.x},{p.y}" for p in road.points), max(lane.max_speed for lane in road.lanes)
    sizes = {"numLanes": str(len(road.lanes)), "length": str(length_of(road, roadnet))}
    edge = ET.Element("edge", keys | sizes, shape=shape, speed=str(speed))
    for index, lane in enumerate(reversed(road.lanes)):  # SUMO counts from the right
        ET.SubElement(edge, "lane", index=str(index), width=str(lane.width), speed=str(lane.max_speed))
    return edge


def _connections(node: Intersection, roads: Mapping[str, Road]) -> list[tuple[int, dict[str, str]]]:
    """For each pair of lanes, the number of its road link and its attributes in SUMO."""
    ways = []
    for number, link in enumerate(node.road_links):
        start, end = roads[link.start_road], roads[link.end_road]
        for first, second in dict.fromkeys((pair.start_lane_index, pair.end_lane_index) for pair in link.lane_links):
            keys = {"from": start.id, "to": end.id}
            keys |= {"fromLane": str(len(start.lanes) - 1 - first), "toLane": str(len(end.lanes) - 1 - second)}
            if link.type != "go_straight":
                keys["speed"] = str(min(_TURNING_SPEED, start.lanes[first].max_speed))
            ways.append((number, keys))
    return ways
