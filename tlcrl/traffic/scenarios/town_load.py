"""A rough estimate of how full each junction of a town is, by which its demand is scaled."""

import xml.etree.ElementTree as ET
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

_LANE = 0.46  # vehicles a second, summed over the busiest lane of each stage
_ACROSS = 1.7  # what a turn across oncoming traffic counts as
_ENTRY = 0.3  # vehicles a second that can set off on one lane
_SIDE_ROAD, _GAP = 0.3, 3.0  # vehicles a second that can give way on an empty road, and the seconds that each needs
_ROUNDS = 4


class Load:
    """`routes` are lists of edge ids. `entry_lanes` says on how many lanes of each edge vehicles set off."""

    def __init__(self, net: ET.Element, routes: Sequence[Sequence[str]], entry_lanes: Mapping[str, int]) -> None:
        ends = {edge.attrib["id"]: edge.attrib["to"] for edge in net.iterfind("edge[@to]")}
        for_cars = {lane.get("id") for lane in net.iterfind("edge[@to]/lane") if not lane.get("allow")}
        links = [link.attrib for link in net.iterfind("connection")]
        links = [link for link in links if f"{link['from']}_{link['fromLane']}" in for_cars and link["to"] in ends]
        by_turn, self._places = defaultdict(list), defaultdict(list)
        for number, link in enumerate(links):
            by_turn[link["from"], link["to"]].append(number)
            self._places[link.get("tl") or f"at {ends[link['from']]}"].append(number)
        self._use = np.zeros((len(links), len(routes)))
        for number, route in enumerate(routes):
            for turn in pairwise(route):
                self._use[by_turn[turn], number] = 1 / max(len(by_turn[turn]), 1)
        across = "rRT" if net.get("lefthand") == "true" else "lLt"
        self._weight = np.array([_ACROSS if link["dir"] in across else 1 for link in links])
        self._gives_way = np.array([link["state"] != "M" for link in links])
        self._lane, self._road, self._origin = map(
            _numbered,
            (
                [f"{link['from']}_{link['fromLane']}" for link in links],
                [link["from"] for link in links],
                [route[0] for route in routes],
            ),
        )
        self._entry = np.array([_ENTRY * entry_lanes[route[0]] for route in routes])
        self._shares = {
            program.attrib["id"]: _green_shares(program, [int(links[n]["linkIndex"]) for n in own])
            for program in net.iterfind("tlLogic")
            if (own := self._places.get(program.attrib["id"]))
        }

    def rates(self, rng: np.random.Generator, shares: np.ndarray, load: float) -> np.ndarray:
        """Vehicles a second on each route. The signals end up a little less full than `load`, or just that full.

        Places without a signal stay below their capacity, since no controller could help there.
        """
        wanted = np.array([rng.uniform(0.7, 1) * load if name in self._shares else 0.6 for name in self._places])
        passes = np.array([self._use[own].any(axis=0) for own in self._places.values()])
        is_signal = np.array([name in self._shares for name in self._places])
        rates = shares * 0.1
        for turn in range(_ROUNDS):
            excess = self._fullness(rates) / wanted
            if turn and turn < _ROUNDS - 1:  # which evens the signals out
                rates /= np.maximum((excess[:, None] * passes)[is_signal].max(axis=0), 0.5)
            else:
                rates /= max(excess[is_signal].max(), 0.01)
            for _ in range(3):
                elsewhere = ((self._fullness(rates) / wanted)[:, None] * passes)[~is_signal].max(axis=0, initial=1)
                rates /= np.sqrt(elsewhere)
            rates /= np.maximum(np.bincount(self._origin, rates)[self._origin] / self._entry, 1)
        return rates

    def _fullness(self, rates: np.ndarray) -> np.ndarray:
        """By place, as a share of its capacity."""
        flows = self._use @ rates
        on_lane = np.bincount(self._lane, flows * self._weight)[self._lane]
        on_road = np.bincount(self._road, flows)[self._road]
        fullness = []
        for name, own in self._places.items():
            if name in self._shares:
                fullness.append((self._shares[name] * on_lane[own]).max(axis=1).sum() / _LANE)
            else:
                others = np.minimum(flows[own].sum() - on_road[own], 0.5)
                minor = (flows[own] * self._gives_way[own]) @ np.exp(_GAP * others) / _SIDE_ROAD
                fullness.append(max(minor, on_lane[own].max() / _LANE))
        return np.array(fullness)


def _numbered(names: Sequence[str]) -> np.ndarray:
    return np.unique(names, return_inverse=True)[1]


def _green_shares(program: ET.Element, links: Sequence[int]) -> np.ndarray:
    """[greens, links]: the share of each link's green time that falls into each."""
    seconds: Counter[tuple[bool, ...]] = Counter()
    for phase in program.iterfind("phase"):
        if "y" not in (state := phase.attrib["state"]):
            seconds[tuple(state[link] in "Gg" for link in links)] += int(float(phase.attrib["duration"]))
    table = np.array(list(seconds)) * np.array(list(seconds.values()))[:, None]
    return table / np.maximum(table.sum(axis=0), 1)
