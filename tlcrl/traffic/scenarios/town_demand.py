"""Draws the trips of a town."""

import xml.etree.ElementTree as ET
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from tlcrl.traffic.scenarios.town_load import Load


@dataclass(frozen=True)
class _Road:
    id: str
    start: str
    end: str
    lanes: int  # for cars
    length: float
    seconds: float
    has_pavement: bool


def draw_demand(rng: np.random.Generator, net: ET.Element, load: float, scale: float, seconds: int, path: Path) -> None:
    """At a `load` of 1, the busiest signal gets about as much as it can take. `scale` then multiplies all trips."""
    roads = [_road(edge) for edge in net.iterfind("edge[@from]")]
    numbers = {road.id: number for number, road in enumerate(roads)}
    turns = {
        (numbers[link.attrib["from"]], numbers[link.attrib["to"]]): link.attrib["dir"]
        for link in net.iterfind("connection")
        if {link.get("from"), link.get("to")} <= numbers.keys()
    }
    routes, shares = _routes(rng, roads, turns)
    edges = [[roads[road].id for road in route] for route in routes]
    start = {"departLane": "best", "departSpeed": "max"} if rng.random() < 0.5 else {}
    rates = Load(net, edges, {road.id: road.lanes if start else 1 for road in roads}).rates(rng, shares, load) * scale
    signals = {junction.attrib["id"] for junction in net.iterfind("junction[@type='traffic_light']")}

    root = ET.Element("routes")
    mix = _add_vehicle_types(rng, root)
    for number, route in enumerate(edges):
        ET.SubElement(root, "route", id=str(number), edges=" ".join(route))
    times, taken = _departures(rng, np.array([route[0] for route in routes]), rates, seconds)
    kinds = rng.choice(list(mix), len(times), p=list(mix.values()))
    entries = [
        (time, ET.Element("vehicle", start, id=str(number), type=kind, route=str(route)))
        for number, (time, route, kind) in enumerate(zip(times, taken, kinds, strict=True))
    ]
    for time, entry in sorted([*entries, *_walkers(rng, roads, signals, seconds)], key=lambda pair: pair[0]):
        entry.set("depart", f"{time:.1f}")
        root.append(entry)
    ET.ElementTree(root).write(path)


def _road(edge: ET.Element) -> _Road:
    lanes = edge.findall("lane")
    allowed = [lane.get("allow") for lane in lanes]
    length, speed = (float(lanes[-1].attrib[key]) for key in ("length", "speed"))
    name, start, end = (edge.attrib[key] for key in ("id", "from", "to"))
    return _Road(name, start, end, allowed.count(None), length, length / speed, "pedestrian" in allowed)


def _routes(
    rng: np.random.Generator, roads: list[_Road], turns: dict[tuple[int, int], str]
) -> tuple[list[list[int]], np.ndarray]:
    """The quickest ways between the ends of town and some streets within it, and each one's share of the trips."""
    neighbours = defaultdict(set)
    for road in roads:
        neighbours[road.start].add(road.end)
        neighbours[road.end].add(road.start)
    inner = [0.15 * (road.length > 50 and rng.random() < 0.3) for road in roads]
    size = np.array([road.lanes**1.5 / (road.seconds / road.length) for road in roads])
    origins, destinations = (
        size
        * rng.lognormal(0, 0.6, len(roads))
        * [1 if len(neighbours[getattr(road, end)]) == 1 else share for road, share in zip(roads, inner, strict=True)]
        for end in ("start", "end")
    )
    costs = [roads[end].seconds + rng.uniform(1, 8) + 10 * (kind in "tT") for (_, end), kind in turns.items()]
    graph = csr_array((costs, np.reshape(list(turns), (-1, 2)).T.astype(np.int32)), shape=(len(roads), len(roads)))
    _, earlier = dijkstra(graph, return_predecessors=True)
    routes, shares, straight_on = [], [], rng.uniform(0.25, 0.8)
    for origin, destination in np.argwhere(np.outer(origins, destinations) * (earlier >= 0)).tolist():
        route = [destination]
        while route[0] != origin:
            route.insert(0, int(earlier[origin, route[0]]))
        kinds = [turns[turn] for turn in pairwise(route)]
        liking = straight_on ** sum(kind != "s" for kind in kinds) * 0.15 ** sum(kind in "tT" for kind in kinds)
        routes.append(route)
        shares.append(origins[origin] * destinations[destination] * liking * rng.lognormal(0, 0.7))
    return routes, np.array(shares) / sum(shares)


def _departures(
    rng: np.random.Generator, origins: np.ndarray, rates: np.ndarray, seconds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Times and routes. Demand has a peak, and some roads bring platoons from a signal outside the town."""
    clock = np.arange(seconds)
    peak = 1 + rng.uniform(0, 0.8) * np.exp(-(((clock / seconds - rng.random()) / rng.uniform(0.1, 0.4)) ** 2))
    times, taken = [], []
    for origin in np.unique(origins):
        own = (origins == origin).nonzero()[0]
        is_open = (clock / rng.uniform(60, 100) + rng.random()) % 1 < (0.5 if rng.random() < 0.3 else 1)
        profile = peak * (is_open + 0.15)
        counts = rng.poisson(profile / profile.mean() * rates[own].sum())
        times.append(clock.repeat(counts))
        taken.append(rng.choice(own, counts.sum(), p=rates[own] / rates[own].sum()))
    return np.concatenate(times), np.concatenate(taken)


def _add_vehicle_types(rng: np.random.Generator, root: ET.Element) -> dict[str, float]:
    """Gives each one's share."""
    habits = {"length": (4.2, 5.2), "minGap": (1.5, 2.8), "tau": (1, 1.25), "accel": (2, 2.9), "sigma": (0.3, 0.6)}
    ET.SubElement(root, "vType", {key: f"{rng.uniform(*span):.2f}" for key, span in habits.items()}, id="car")
    mix = {}
    for kind, in_towns, most in (("bus", 0.6, 0.04), ("truck", 0.3, 0.06), ("bicycle", 0.15, 0.08)):
        ET.SubElement(root, "vType", id=kind, vClass=kind)
        mix[kind] = rng.uniform(0, most) * (rng.random() < in_towns)
    return mix | {"car": 1 - sum(mix.values())}


def _walkers(
    rng: np.random.Generator, roads: list[_Road], signals: set[str], seconds: int
) -> list[tuple[float, ET.Element]]:
    """Each walks across one junction that has a signal."""
    walks = [
        (start, end)
        for start in roads
        for end in roads
        if start.end == end.start and start.end in signals and start.has_pavement and end.has_pavement
    ]
    people = []
    for number in range(rng.poisson(len(signals) * rng.uniform(0, 100) * seconds / 3600) if walks else 0):
        start, end = walks[rng.integers(len(walks))]
        person = ET.Element("person", id=f"walker{number}", departPos=f"{max(start.length - 15, 0):.1f}")
        ET.SubElement(person, "walk", {"from": start.id, "to": end.id, "arrivalPos": "0"})
        people.append((rng.uniform(0, seconds), person))
    return people
