"""Generated towns: a new network and new demand for each episode."""

import functools
import itertools
import tempfile
import xml.etree.ElementTree as ET
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from tlcrl.config.schema import Count, Whole, checked
from tlcrl.traffic.scenarios.base import Layout, Scenario, Size, Span, drawn
from tlcrl.traffic.scenarios.town_demand import draw_demand
from tlcrl.traffic.scenarios.town_map import draw_map

_SHORTEST = 2.0  # metres of road; with less, two junctions overlap


@checked
class Towns(Scenario):
    largest: ClassVar = Size(signals=9, movements=20, greens=8, lanes=24)

    seconds: Count
    load: Span
    scale: Span
    town: Whole | None

    def networks(self) -> tuple[Self, ...] | None:
        return None if self.town is None else (self,)

    def episode(self, seed: int) -> Self:
        return self if self.town is not None else replace(self, town=seed)

    def layout(self) -> Layout:
        # A walker's way may end at a pavement that no crossing leads to.
        return Layout(self._net, options=("--ignore-route-errors",), end=self.seconds)

    def routes(self, seed: int, evaluation: bool, scratch: Path) -> tuple[Path, ...]:
        rng = np.random.default_rng([self.town or 0, seed])
        load, scale = drawn(self.load, rng), drawn(self.scale, rng)
        draw_demand(rng, ET.parse(self._net).getroot(), load, scale, self.seconds, path := scratch / "town.rou.xml")
        return (path,)

    @functools.cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        """It lasts as long as the scenario."""
        return tempfile.TemporaryDirectory(prefix="tlcrl-")

    @functools.cached_property
    def _net(self) -> Path:
        draws = (np.random.default_rng([self.town or 0, 0, attempt]) for attempt in itertools.count(1))
        return next(filter(self._fits, (draw_map(rng, Path(self._folder.name)) for rng in draws)))

    def _fits(self, path: Path) -> bool:
        """Whether it could be built, has a signal with a choice to make, and is surely within `largest`."""
        net, links = ET.parse(path).getroot(), defaultdict(list)
        for link in net.iterfind("connection[@tl]"):
            links[link.attrib["tl"]].append((link.attrib["from"], link.get("fromLane"), int(link.attrib["linkIndex"])))
        if any(float(lane.attrib["length"]) < _SHORTEST for lane in net.iterfind("edge[@to]/lane")):
            return False
        sizes = []
        for program in net.iterfind("tlLogic"):
            own = links[program.attrib["id"]]
            states = {phase.attrib["state"] for phase in program}
            greens = [state for state in states if "y" not in state and "g" in state.lower()]
            movements = {(road, *(state[index] for state in greens)) for road, _, index in own}
            if not all(any(state[index] in "Gg" for state in greens) for *_, index in own):
                return False
            sizes.append((len(movements), len(greens), len({link[:2] for link in own})))
        size = Size(len(sizes), *np.max(sizes or [(0, 0, 0)], axis=0).tolist())
        return size.greens > 1 and all(own <= most for own, most in zip(size, self.largest, strict=True))
