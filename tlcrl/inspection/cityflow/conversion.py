"""From CityFlow's two files to a scenario's folder."""

import math
import xml.etree.ElementTree as ET
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tlcrl.errors import UserError
from tlcrl.inspection.cityflow.demand import last_departure, routes_of
from tlcrl.inspection.cityflow.formats import LightPhase, Roadnet, read_flow
from tlcrl.inspection.cityflow.network import write_network
from tlcrl.inspection.cityflow.signals import stages
from tlcrl.inspection.drafts import drafting, plain_stem, write_sumocfg

_HOUR = 3600


@dataclass(frozen=True)
class Converted:
    sumocfg: Path
    signals: int
    roads: int
    vehicles: int
    seconds: int


def convert(roadnet_file: Path, flow_file: Path, into: Path, phases: Sequence[int], seconds: int | None) -> Converted:
    """The files are named after `into`. Without `phases` all are kept, and without `seconds` all vehicles are."""
    stem = plain_stem(into.resolve().name)
    names = net, routes, sumocfg = [stem + end for end in (".net.xml", ".rou.xml", ".sumocfg")]
    with drafting(into, names) as draft:
        roadnet, entries = Roadnet(roadnet_file), read_flow(flow_file)
        signals = _signals(roadnet, phases, roadnet_file)
        seconds = seconds or max(_HOUR, math.ceil(last_departure(entries)) + 1)
        try:
            demand, vehicles = routes_of(entries, roadnet, signals, seconds)
        except UserError as error:
            raise UserError(f"{flow_file}: {error}") from None
        ET.ElementTree(demand).write(draft / routes, encoding="utf-8")
        write_network(roadnet, signals, draft / net)
        write_sumocfg(draft / sumocfg, net, routes, seconds, "Converted from CityFlow's format by tlcrl")
    return Converted(into / sumocfg, len(signals), len(roadnet.roads), vehicles, seconds)


def _signals(roadnet: Roadnet, phases: Sequence[int], path: Path) -> dict[str, list[LightPhase]]:
    """The stages of each intersection that has any."""
    lit = [node for node in roadnet.junctions if stages(node) and any(link.lane_links for link in node.road_links)]
    if not lit:
        raise UserError(f"{path} has no intersection with traffic lights")
    chosen = f"phases={','.join(map(str, phases))}"
    if unknown := [number for number in phases if not any(stages(node, [number]) for node in lit)]:
        raise UserError(f"{chosen}: at no intersection is phase {unknown[0]} a green")
    if bare := [node.id for node in lit if not stages(node, phases)]:
        raise UserError(f"{chosen}: leaves intersection {bare[0]} without a green")
    return {node.id: stages(node, phases) for node in lit}
