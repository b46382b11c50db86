"""The exploration paper's "Manhattan" scenarios: half an hour on a map of the Bronx, with two kinds of demand."""

from itertools import permutations
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from tlcrl.config.schema import NonNegative, Positive, checked
from tlcrl.traffic.cache import cached
from tlcrl.traffic.scenarios import bronx_map
from tlcrl.traffic.scenarios.base import Layout, PerSignal, Scenario
from tlcrl.traffic.tools import run_tool

_BEGIN, _LAST_DEPARTURE = 30600, 32400  # 08:30 and 09:00
_ROUTES = "bronx.rou.xml"


class _Bronx(Scenario):
    needs_fresh_process: ClassVar[bool] = False  # a test shows that it repeats without one

    max_hold: PerSignal[NonNegative] = 0  # the papers have neither
    interlock: PerSignal[bool] = False

    def layout(self) -> Layout:
        return Layout(net=_network(), begin=_BEGIN)


@checked
class Commuters(_Bronx):
    """The trips that activitygen derives from the neighbourhood's population."""

    def routes(self, seed: int, evaluation: bool, scratch: Path) -> tuple[Path, ...]:
        net, population = _network(), bronx_map.population()
        options = ("--seed", seed, "--begin", _BEGIN, "--end", _LAST_DEPARTURE, "--duration-d", 0)

        def generate(folder: Path) -> None:
            (scratch / "population.xml").write_text(population)
            run_tool("activitygen", "-n", net, "-s", "population.xml", *options, "-o", "trips.xml", cwd=scratch)
            outputs = ("-o", folder / _ROUTES, "--alternatives-output", "NUL")
            run_tool("duarouter", "-n", net, "-r", "trips.xml", *outputs, cwd=scratch)

        return (cached("commuters", (net.parent.name, population, options), generate) / _ROUTES,)


@checked
class RandomTrips(_Bronx):
    """Evenly spaced trips between any two edges.

    SUMO routes each as it departs, around the queues of that moment. Fixed shortest routes all take the same few
    blocks, and lock the map up in about half of the episodes under its own plans.
    """

    period: Annotated[Positive, Field(ge=0.01)]

    def routes(self, seed: int, evaluation: bool, scratch: Path) -> tuple[Path, ...]:
        departures = np.arange(_BEGIN, _LAST_DEPARTURE, self.period)
        journeys = np.random.default_rng(seed).choice(list(permutations(bronx_map.EDGES, 2)), size=len(departures))
        rows = (
            f'<trip id="{number}" depart="{depart:.2f}" from="{start}" to="{end}"/>'
            for number, (depart, (start, end)) in enumerate(zip(departures, journeys, strict=True))
        )
        path = scratch / _ROUTES
        path.write_text("\n".join(["<routes>", *rows, "</routes>"]))
        return (path,)


def _network() -> Path:
    plain = {"node": bronx_map.nodes(), "edge": bronx_map.edges(), "connection": bronx_map.connections()}
    options = (*(f"--{kind}-files={kind}s.xml" for kind in plain), "--no-turnarounds.geometry=false")

    def convert(folder: Path) -> None:
        for kind, description in plain.items():
            (folder / f"{kind}s.xml").write_text(description)
        run_tool("netconvert", *options, "-o", "bronx.net.xml", cwd=folder)

    return cached("bronx", (plain, options), convert) / "bronx.net.xml"
