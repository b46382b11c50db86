"""Builds a scenario, with made-up demand, from an OpenStreetMap file."""

import math
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

from tlcrl.errors import UserError
from tlcrl.inspection.drafts import drafting, plain_stem, write_sumocfg
from tlcrl.traffic.scenarios.files import InputFile
from tlcrl.traffic.tools import SUMO_HOME, run_tool

NOTICE = "The network is © OpenStreetMap contributors, under the Open Database License: openstreetmap.org/copyright"
_SECONDS = 3600
_IMPORT = (
    *("--geometry.remove", "--ramps.guess", "--junctions.join", "--output.street-names"),
    *("--tls.guess-signals", "--tls.discard-simple", "--tls.join"),  # OSM marks each signal's pole, not the junction
    *("--keep-edges.by-vclass", "passenger", "--keep-edges.components", 1),
)


def build(osm: Path, into: Path, vehicles: int | None, *, guess_signals: bool, lefthand: bool) -> tuple[Path, Path]:
    """Gives the sumocfg of one hour of traffic, and a route file with other trips for evaluation."""
    if osm.suffix in (".pbf", ".bz2"):
        raise UserError(f"osm={osm}: SUMO reads only XML, plain or gzipped. Convert it: osmium cat FILE -o map.osm")
    source = InputFile(osm, "osm")
    if source.root != "osm":
        raise UserError(f"osm={osm}: not an OpenStreetMap file; it holds <{source.root}>, not <osm>")
    stem = plain_stem(osm.name.partition(".")[0])
    names = net, training, evaluation, sumocfg = [
        stem + end for end in (".net.xml", ".rou.xml", ".eval.rou.xml", ".sumocfg")
    ]
    with drafting(into, names) as draft:
        choices = (f"--tls.guess={guess_signals}", f"--lefthand={lefthand}")
        run_tool("netconvert", "--osm-files", source.usable, *_IMPORT, *choices, "-o", net, cwd=draft)
        network = ET.parse(draft / net)
        if network.find("tlLogic") is None:
            advice = "None is large enough to guess one." if guess_signals else "guess_signals=true adds some."
            raise UserError(f"{osm} has no traffic signals at road junctions. {advice}")
        for seed, routes in enumerate((training, evaluation)):
            _random_trips(draft, net, routes, vehicles or _moderate_demand(network), seed)
        write_sumocfg(draft / sumocfg, net, training, _SECONDS, NOTICE)
    return into / sumocfg, into / evaluation


def _moderate_demand(network: ET.ElementTree[ET.Element]) -> int:
    """Trips lengthen with the root of a map's size, so this loads the lanes of large and small maps alike."""
    lanes = (lane for edge in network.iterfind("edge") if "function" not in edge.attrib for lane in edge.iter("lane"))
    return math.ceil(300 * math.sqrt(sum(float(lane.attrib["length"]) for lane in lanes) / 1000))


def _random_trips(folder: Path, net: str, routes: str, vehicles: int, seed: int) -> None:
    """Only trips that have a route, mostly from and to the map's border, and more on wide and fast roads."""
    options = (
        *("-n", net, "-o", routes, "--seed", seed, "--end", _SECONDS, "--insertion-rate", vehicles, "--random-depart"),
        *("--validate", "--fringe-factor", 10, "--lanes", "--speed-exponent", 1, "--vehicle-class", "passenger"),
    )
    run_tool(sys.executable, SUMO_HOME / "tools" / "randomTrips.py", *options, cwd=folder)
    if not InputFile(folder / routes, "randomTrips.py").demand:
        raise UserError("No trips could be made on this map, as too few of its roads are connected")
