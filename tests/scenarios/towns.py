"""Small networks, each with one of the things that real ones have."""

import xml.etree.ElementTree as ET
from pathlib import Path

from tlcrl.traffic.tools import run_tool

SECONDS = 400
ARMS = {"n": (0, 150), "e": (150, 0), "s": (0, -150), "w": (-150, 0)}


def write(path: Path, root: str, body: str) -> Path:
    path.write_text(f"<{root}>{body}</{root}>", encoding="utf-8")
    return path


def convert(folder: Path, nodes: str, edges: str, *options: object) -> Path:
    write(folder / "nodes.xml", "nodes", nodes)
    write(folder / "edges.xml", "edges", edges)
    plain = ("-n", "nodes.xml", "-e", "edges.xml", "--no-turnarounds", "--offset.disable-normalization")
    run_tool("netconvert", *plain, *options, "-o", "town.net.xml", cwd=folder)
    return folder / "town.net.xml"


def node(name: str, x: float, y: float, kind: str = "priority", extra: str = "") -> str:
    return f'<node id="{name}" x="{x}" y="{y}" type="{kind}" {extra}/>'


def street(a: str, b: str, lanes: int = 1) -> str:
    """Both ways. The edge from a to b is called ab, and has that many lanes."""
    return f'<edge id="{a}{b}" from="{a}" to="{b}" numLanes="{lanes}"/><edge id="{b}{a}" from="{b}" to="{a}"/>'


def crossroads(folder: Path, *options: object, kind: str = "traffic_light", lanes: int = 1, nodes="", edges="") -> Path:
    """The junction C, with arms n, e, s and w."""
    nodes += node("C", 0, 0, kind) + "".join(node(arm, *place) for arm, place in ARMS.items())
    edges += "".join(street(arm, "C", lanes) for arm in ARMS)
    return convert(folder, nodes, edges, *options)


def signalled_links(net: Path) -> dict[tuple[str, int], tuple[str, str]]:
    """By signal and link index, the edges that each link for cars joins."""
    root = ET.parse(net).getroot()
    programs = {program.get("id") for program in root.iter("tlLogic")}
    return {
        (link.get("tl"), int(link.get("linkIndex"))): (link.get("from"), link.get("to"))
        for link in root.iter("connection")
        if link.get("tl") in programs and not link.get("from").startswith(":")
    }


def flows(net: Path, period: float = 25, begin: float = 0) -> str:
    """Steady traffic over every link, so that someone is always waiting at any long red."""
    turns = sorted(set(signalled_links(net).values()))
    return "".join(
        f'<flow id="{a}_{b}" from="{a}" to="{b}" begin="{begin}" end="{begin + SECONDS}" period="{period}"/>'
        for a, b in turns
    )


def walks(period: float) -> str:
    """People who cross each arm of `crossroads`, in both directions."""
    return "".join(
        f'<personFlow id="{a}{b}" end="{SECONDS}" period="{period}" departPos="-20">'
        f'<walk from="{a}C" to="C{b}" arrivalPos="5"/></personFlow>'
        for a, b in ("ns", "ew", "sn", "we")
    )


def configure(net: Path, demand: str | None = None, additional: str = "", options: str | None = None) -> Path:
    folder = net.parent
    write(folder / "town.rou.xml", "routes", flows(net) if demand is None else demand)
    body = f'<net-file value="{net.name}"/><route-files value="town.rou.xml"/>'
    if additional:
        write(folder / "town.add.xml", "additional", additional)
        body += '<additional-files value="town.add.xml"/>'
    body += f'<end value="{SECONDS}"/>' if options is None else options
    return write(folder / "town.sumocfg", "configuration", body)


def program(name: str, *phases: tuple[str, float], kind: str = "static") -> str:
    rows = "".join(f'<phase state="{state}" duration="{duration}"/>' for state, duration in phases)
    return f'<tlLogic id="C" programID="{name}" type="{kind}" offset="0">{rows}</tlLogic>'
