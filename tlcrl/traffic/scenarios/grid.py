"""The papers' single crossing: four arms, one lane each way, no turns."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from tlcrl.config.schema import Count, NonNegative, Positive, Share, checked
from tlcrl.traffic.cache import cached
from tlcrl.traffic.scenarios.base import Layout, PerSignal, Scenario
from tlcrl.traffic.tools import run_tool

_ARMS = {"north": (0, 100), "east": (100, 0), "south": (0, -100), "west": (-100, 0)}
_OPPOSITE = {"north": "south", "east": "west", "south": "north", "west": "east"}
_ORIGINS = ("west", "south")


@checked
class Grid(Scenario):
    needs_fresh_process: ClassVar[bool] = False  # a test shows that it repeats without one

    max_hold: PerSignal[NonNegative] = 0  # the papers have neither
    interlock: PerSignal[bool] = False
    car_pr: Share
    car_tm: Count
    cars: Count | None
    speed: Positive

    def layout(self) -> Layout:
        plain = {
            "nodes": '<node id="centre" x="0" y="0" type="traffic_light"/>'
            + "".join(f'<node id="{arm}" x="{x}" y="{y}"/>' for arm, (x, y) in _ARMS.items()),
            "edges": "".join(
                f'<edge id="from_{arm}" from="{arm}" to="centre" speed="{self.speed}"/>'
                f'<edge id="to_{arm}" from="centre" to="{arm}" speed="{self.speed}"/>'
                for arm in _ARMS
            ),
            "connections": "".join(f'<connection from="from_{a}" to="to_{b}"/>' for a, b in _OPPOSITE.items()),
        }

        def convert(folder: Path) -> None:
            for tag, body in plain.items():
                (folder / f"{tag}.xml").write_text(f"<{tag}>{body}</{tag}>")
            inputs = ("-n", "nodes.xml", "-e", "edges.xml", "-x", "connections.xml")
            run_tool("netconvert", *inputs, "--no-turnarounds", "-o", "grid.net.xml", cwd=folder)

        return Layout(net=cached("grid", plain, convert) / "grid.net.xml")

    def routes(self, seed: int, evaluation: bool, scratch: Path) -> tuple[Path, ...]:
        rng = np.random.default_rng(seed)
        if self.cars is None:
            departures = np.flatnonzero(rng.random(self.car_tm) < self.car_pr)
        else:
            departures = np.sort(rng.integers(self.car_tm, size=self.cars))
        origins = rng.choice(_ORIGINS, size=len(departures))
        lines = [f'<route id="{arm}" edges="from_{arm} to_{_OPPOSITE[arm]}"/>' for arm in _ORIGINS]
        lines += [
            f'<vehicle id="{number}" route="{arm}" depart="{second}"/>'
            for number, (second, arm) in enumerate(zip(departures, origins, strict=True))
        ]
        path = scratch / "grid.rou.xml"
        path.write_text("\n".join(["<routes>", *lines, "</routes>"]))
        return (path,)
