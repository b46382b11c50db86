"""Draws the streets and signal programs of a town. They are irregular on purpose, as real ones are."""

import itertools
import math
import xml.etree.ElementTree as ET
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tlcrl.traffic.tools import run_tool

_GAPS = {(30, 60): 0.22, (60, 170): 0.43, (170, 450): 0.35}  # metres between parallel streets, and how often
_CLOSE = 48.0  # metres between junctions that may share a signal, or be one junction
_SHAPES = ((1, 2), (1, 4), (1, 6), (1, 8), (2, 3), (2, 4), (2, 4), (2, 5), (3, 3), (3, 3))  # rows and columns
_TURNS_ACROSS = {False: "lLt", True: "rRT"}  # the oncoming traffic, by whether it keeps left


@dataclass(frozen=True)
class _Kind:
    """Of a street."""

    lanes: int  # each way
    speed: float


def draw_map(rng: np.random.Generator, folder: Path) -> Path:
    """Writes town.net.xml."""
    streets = _Streets(rng)
    for name, root in (("town.nod.xml", streets.nodes()), ("town.edg.xml", streets.edges())):
        ET.ElementTree(root).write(folder / name)
    keeps_left, net = rng.random() < 0.15, folder / "town.net.xml"
    flags = {
        "lefthand": keeps_left,
        "no-turnarounds": rng.random() < 0.5,
        "tls.yellow.time": rng.choice([3, -1], p=[0.7, 0.3]),  # -1 follows the speed limit
        "tls.allred.time": rng.choice([0, 1, 2], p=[0.65, 0.15, 0.2]),
        "tls.left-green.time": rng.choice([6, 0], p=[0.8, 0.2]),
        "tls.minor-left.max-speed": rng.choice([20, 5], p=[0.88, 0.12]),  # above it, such turns are never permissive
        "bikelanes.guess": rng.random() < 0.1,
    }
    flags |= dict.fromkeys(("sidewalks.guess", "crossings.guess"), rng.random() < 0.15)
    options = [f"--{name}={str(value).lower()}" for name, value in flags.items()]
    plain = ("-n", "town.nod.xml", "-e", "town.edg.xml", "--xml-validation=never", "--sidewalks.guess.max-speed=20")
    run_tool("netconvert", *plain, *options, "-o", net.name, cwd=folder)
    tree = ET.parse(net)
    _add_stages(rng, tree.getroot(), _TURNS_ACROSS[bool(keeps_left)])
    tree.write(net)
    return net


class _Streets:
    """A crooked grid with gaps, arms that lead out of town, and side roads."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._places: dict[str, np.ndarray] = {}
        self._streets: list[tuple[str, str, _Kind]] = []
        rows, columns = _SHAPES[rng.integers(len(_SHAPES))]
        xs, ys = (np.cumsum([0, *(self._gap() for _ in range(count - 1))]) for count in (columns, rows))
        sway = min(*np.diff(xs), *np.diff(ys), 100, 100) / 5
        grid = [[self._place(np.array([x, y]) + rng.uniform(-sway, sway, 2)) for x in xs] for y in ys]
        crossings = list(self._places)
        for line in grid:
            self._lay(line, 0, self._kind(is_main=True))
        for line in map(list, zip(*grid, strict=True)):
            self._lay(line, math.pi / 2, self._kind(is_main=rng.random() < 0.3))
        for node in crossings:
            if rng.random() < 0.06:
                self._arm(node, math.pi * (rng.integers(4) + 0.5) / 2, self._kind(is_main=False), longest=60)
        arms = Counter(node for street in self._streets for node in street[:2])
        self._signals = [node for node in crossings if arms[node] > 2 and rng.random() < 0.95]

    def nodes(self) -> ET.Element:
        rng, root = self._rng, ET.Element("nodes")
        controller = {node: node for node in self._signals}
        paired: set[str] = set()
        for start, end, _ in self._streets:
            if {start, end} <= controller.keys() - paired and self._length(start, end) < _CLOSE:
                if (draw := rng.random()) < 0.15:
                    ET.SubElement(root, "join", nodes=f"{start} {end}")
                if draw < 0.3:
                    controller[end] = start
                    paired |= {start, end}
        for node, (x, y) in self._places.items():
            keys = {"id": node, "x": f"{x:.1f}", "y": f"{y:.1f}", "type": "priority"}
            if node in controller:
                layout = "incoming" if rng.random() < 0.12 and node not in paired else "opposites"
                keys |= {"type": "traffic_light", "tl": controller[node], "tlLayout": layout}
                keys["radius"] = f"{rng.choice([2, 4, 4, 7, 11])}"
            root.insert(0, ET.Element("node", keys))
        return root

    def edges(self) -> ET.Element:
        rng, root = self._rng, ET.Element("edges")
        for one, other, kind in self._streets:
            ways = [(one, other), (other, one)]
            if rng.random() < 0.06:
                del ways[rng.integers(2)]
            for start, end in ways:
                keys = {"id": f"{start}_{end}", "from": start, "to": end, "speed": f"{kind.speed:.2f}"}
                edge = ET.SubElement(root, "edge", keys, numLanes=str(kind.lanes), priority=str(kind.lanes))
                length = self._length(start, end)
                if end in self._signals and rng.random() < 0.4:  # a further lane to turn from
                    edge.set("numLanes", str(kind.lanes + 1))
                    if (pocket := rng.uniform(30, 90)) < length - 30:
                        for position, lanes in ((0, kind.lanes), (-pocket, kind.lanes + 1)):
                            ET.SubElement(edge, "split", pos=f"{position:.0f}", lanes=" ".join(map(str, range(lanes))))
        return root

    def _gap(self) -> float:
        return self._rng.uniform(*list(_GAPS)[self._rng.choice(len(_GAPS), p=list(_GAPS.values()))])

    def _kind(self, *, is_main: bool) -> _Kind:
        lanes = self._rng.choice([1, 2, 3], p=[0.35, 0.53, 0.12] if is_main else [0.85, 0.15, 0])
        speed = self._rng.choice(
            [30, 40, 50, 60, 70], p=[0.04, 0.06, 0.7, 0.1, 0.1] if is_main else [0.3, 0.1, 0.6, 0, 0]
        )
        return _Kind(int(lanes), speed / 3.6)

    def _place(self, position: np.ndarray) -> str:
        self._places[name := f"j{len(self._places)}"] = position
        return name

    def _length(self, start: str, end: str) -> float:
        return math.dist(self._places[start], self._places[end])

    def _lay(self, line: list[str], bearing: float, kind: _Kind) -> None:
        """One street through these junctions."""
        for start, end in itertools.pairwise(line):
            if self._rng.random() > 0.08:
                self._connect(start, end, kind)
        for node, outward in ((line[0], bearing + math.pi), (line[-1], bearing)):
            if self._rng.random() < (0.75 if bearing else 0.93):
                self._arm(node, outward, kind, longest=350)

    def _arm(self, node: str, bearing: float, kind: _Kind, longest: float) -> None:
        bearing += self._rng.uniform(-0.15, 0.15)
        length = math.exp(self._rng.uniform(math.log(45), math.log(longest)))
        end = self._place(self._places[node] + length * np.array([math.cos(bearing), math.sin(bearing)]))
        self._connect(node, end, kind)

    def _connect(self, start: str, end: str, kind: _Kind) -> None:
        """Now and then with a side road on the way, which has no signal."""
        if (length := self._length(start, end)) > 90 and self._rng.random() < 0.2:
            way = (self._places[end] - self._places[start]) / length
            middle = self._place(self._places[start] + way * self._rng.uniform(40, length - 40))
            side = math.atan2(way[1], way[0]) + self._rng.choice([-1, 1]) * math.pi / 2
            self._arm(middle, side, _Kind(1, 30 / 3.6), longest=60)
            self._streets += [(start, middle, kind), (middle, end, kind)]
        else:
            self._streets.append((start, end, kind))


def _add_stages(rng: np.random.Generator, net: ET.Element, across: str) -> None:
    """netconvert protects a turn only if it has a lane to itself. Engineers also do so on shared lanes."""
    turning: dict[str, dict[int, tuple[str, bool]]] = defaultdict(dict)  # by signal and link: its road, and if it turns
    for link in net.iterfind("connection[@tl]"):
        turning[link.attrib["tl"]][int(link.attrib["linkIndex"])] = link.attrib["from"], link.attrib["dir"] in across
    roads_to = Counter(edge.get("to") for edge in net.iterfind("edge[@to]"))
    for program in net.iterfind("tlLogic"):
        links, phases = turning[program.attrib["id"]], list(program)
        roads = {road for road, _ in links.values()}
        if len(roads) > 4 or len(roads) != roads_to[program.get("id")]:  # such turns may cross each other there
            continue
        for green, yellow in itertools.pairwise(phases):
            state, ending = green.attrib["state"], yellow.attrib["state"]
            waiting = [link for link, (_, turns) in links.items() if turns and state[link] + ending[link] == "gy"]
            if "y" in state or not waiting or (draw := rng.random()) > 0.5:
                continue
            road = links[waiting[rng.integers(len(waiting))]][0]
            going_on = [link for link in links if links[link][0] == road and state[link] in "Gg"]
            _insert_stage(program, yellow, state, waiting if draw < 0.3 else going_on, waiting)


def _insert_stage(program: ET.Element, yellow: ET.Element, state: str, links: list[int], turns: list[int]) -> None:
    """These links stay green through the `yellow` phase, and then have a stage of their own."""

    def phase(duration: Any, letter: Any) -> ET.Element:
        letters = (letter(link) if link in links else "r" for link in range(len(state)))
        return ET.Element("phase", duration=str(duration), state="".join(letters))

    yellow.set("state", "".join(state[i] if i in links else own for i, own in enumerate(yellow.attrib["state"])))
    place = list(program).index(yellow) + 1
    program[place:place] = [
        phase(8, lambda link: "G" if link in turns else state[link]),
        phase(yellow.get("duration"), lambda _: "y"),
    ]
