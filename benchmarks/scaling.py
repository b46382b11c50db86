"""`movement_dqn` on generated street grids of up to 200 signals: python -m benchmarks.scaling

Every street has the same flow, so each signal meets the same traffic whatever the size of the grid.
"""

import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

from benchmarks.commands import tlcrl
from tlcrl.store.folder import find_runs
from tlcrl.traffic.tools import run_tool

SIZES = ((3, 4), (5, 10), (10, 20))
_VEHICLES_PER_HOUR = 120  # each way


def build(folder: Path, columns: int, rows: int) -> tuple[str, ...]:
    net, routes = folder / "grid.net.xml", ET.Element("routes")
    crossings = [[f"{chr(ord('A') + column)}{row}" for row in range(rows)] for column in range(columns)]
    shape = ("--grid.x-number", columns, "--grid.y-number", rows, "--grid.length", 150, "--grid.attach-length", 150)
    signals = ",".join(name for column in crossings for name in column)
    run_tool("netgenerate", "--grid", *shape, "--tls.set", signals, "--no-turnarounds", "-o", net)
    streets = [[f"bottom{n}", *column, f"top{n}"] for n, column in enumerate(crossings)]
    streets += [[f"left{n}", *row, f"right{n}"] for n, row in enumerate(zip(*crossings, strict=True))]
    for way in [*streets, *(street[::-1] for street in streets)]:
        flow = ET.SubElement(routes, "flow", id=way[0], end="3600", probability=str(_VEHICLES_PER_HOUR / 3600))
        ET.SubElement(flow, "route", edges=" ".join(map(str.__add__, way, way[1:], strict=False)))
    ET.ElementTree(routes).write(folder / "grid.rou.xml")
    return "env=sumo", f"env.net_file={net}", f"env.route_files={folder / 'grid.rou.xml'}", "env.end=3600"


if __name__ == "__main__":
    print(f"{'signals':>8}{'s per hour':>12}{'per signal':>12}{'peak MB':>9}")
    for columns, rows in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            training = ("agent=movement_dqn", "episodes=2", "eval.every=0", "wandb.mode=disabled", f"out={scratch}")
            peak = tlcrl("train", *build(Path(scratch), columns, rows), *training).peak_mb
            hour = find_runs(Path(scratch))[0].status()["seconds"] / 2
        print(f"{columns * rows:>8}{hour:>12.2f}{hour / (columns * rows):>12.3f}{peak:>9.0f}", flush=True)
