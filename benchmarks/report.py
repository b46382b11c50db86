"""Checks a report against SUMO's own files, and compares its cost with that of its bare simulations.

python -m benchmarks.report check DIR           a report that was made with into=DIR sumo_output=DIR/sumo
python -m benchmarks.report cost DIR KEY ...    makes one, and then plays as many episodes with nothing watching
"""

import contextlib
import csv
import json
import resource
import subprocess
import sys
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, quantiles

from benchmarks.commands import tlcrl

_TOLERANCE = 1e-6
Figure = tuple[str, float, float]  # what it is, the report's value, and the one from SUMO's files


def check(folder: Path) -> None:
    """The figures here are worked out with none of tlcrl's code."""
    summary = json.loads((folder / "summary.json").read_bytes())
    classes = _classes([each["file"] for each in summary["method"]["inputs"]])
    worst, count = 0.0, 0
    for name, said in summary["controllers"].items():
        files = folder / "sumo" / name / "as-given"
        for what, reported, found in (*_trips(files, said, classes), *_signals(folder, files, name, said)):
            worst, count = max(worst, error := abs(reported - found) / max(abs(found), 1)), count + 1
            if error > _TOLERANCE:
                print(f"{name}, {what}: the report has {reported}, and SUMO's files give {found}")
        (balance,) = _rows(folder, "balance", name)
        print(name, *(f"{key} {float(value):.2f}" for key, value in balance.items() if key != "controller"), sep=", ")
    print(f"{count} figures; the largest relative difference is {worst:.1e}")
    sys.exit(worst > _TOLERANCE)


def _classes(files: list[str]) -> dict[str, str]:
    from sumolib.miscutils import openz

    types: dict[str, str] = {}
    for name in files:
        with openz(name, "rb") as file:
            types |= {each.attrib["id"]: each.get("vClass", "passenger") for each in ET.parse(file).iter("vType")}
    return types


def _rows(folder: Path, table: str, controller: str) -> list[dict[str, str]]:
    with (folder / f"{table}.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["controller"] == controller]


def _trips(files: Path, said: dict, classes: dict[str, str]) -> Iterator[Figure]:
    overall, by_class = defaultdict(list), defaultdict(list)
    for path in files.glob("tripinfo-*.xml"):
        tree = ET.parse(path)
        trips = [trip.attrib for trip in tree.iter("tripinfo")]
        delays = [float(trip["timeLoss"]) + float(trip["departDelay"]) for trip in trips]
        waits = [float(trip["waitingTime"]) for trip in trips]
        overall["delay"].append(fmean(delays))
        overall["delay_p95"].append(quantiles(delays, n=20, method="inclusive")[-1])
        overall["wait_p95"].append(quantiles(waits, n=20, method="inclusive")[-1])
        overall["wait_max"].append(max(waits))
        overall["stops"].append(fmean(int(trip["waitingCount"]) for trip in trips))
        for ours, theirs in (("co2_kg", "CO2_abs"), ("fuel_kg", "fuel_abs")):
            overall[ours].append(sum(float(each.attrib[theirs]) for each in tree.iter("emissions")) / 1e6)
        if walks := [walk.attrib for walk in tree.iter("walk") if float(walk.attrib["depart"]) >= 0]:
            overall["walker_wait"].append(fmean(float(walk["waitingTime"]) for walk in walks))
        kinds = [classes.get(trip["vType"], "passenger") for trip in trips]
        for kind in set(kinds):
            by_class[kind].append(fmean(delay for delay, own in zip(delays, kinds, strict=True) if own == kind))
    yield from ((key, said[key], (max if key == "wait_max" else fmean)(each)) for key, each in overall.items())
    yield from ((f"delay of {kind}", said["classes"][kind]["delay"], fmean(each)) for kind, each in by_class.items())


def _signals(folder: Path, files: Path, name: str, said: dict) -> Iterator[Figure]:
    logs: list[dict[str, list[str]]] = []
    for path in files.glob("signals-*.xml"):
        logs.append(defaultdict(list))
        for _, entry in ET.iterparse(path):
            if entry.tag == "tlsState":
                logs[-1][entry.attrib["id"]].append(entry.attrib["state"])
                entry.clear()
    for row in _rows(folder, "greens", name):
        shares = (fmean(state[int(row["link"])] in "GgOo" for state in log[row["signal"].lstrip("'")]) for log in logs)
        yield f"green share of {row['signal']}, link {row['link']}", float(row["green_share"]), fmean(shares)
    (balance,) = _rows(folder, "balance", name)
    parts = [*(row["adds"] for row in _rows(folder, "junctions", name)), balance["elsewhere"], balance["never_entered"]]
    yield "the junctions' delays and the remainders", sum(map(float, parts)), said["delay"]


def cost(folder: Path, keys: list[str]) -> None:
    whole = tlcrl("report", *keys, f"into={folder}")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "benchmarks.report", "bare", str(folder), *keys], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    bare = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"The report: {whole.cpu_seconds:.0f} CPU s, {whole.seconds:.0f} s on the clock")
    print(f"Its bare simulations: {bare:.0f} CPU s. The ratio is {whole.cpu_seconds / bare:.2f}.")


def bare(folder: Path, keys: list[str]) -> None:
    """The same episodes in one process, with no reward, emissions or tally. No lane is closed."""
    from tlcrl.report.comparison import contenders_of
    from tlcrl.report.conditions import Condition
    from tlcrl.runs.loop import play_through

    summary = json.loads((folder / "summary.json").read_bytes())
    for contender in contenders_of([], list(summary["controllers"]), [key for key in keys if "." in key], None):
        seeds = defaultdict(list)
        for row in _rows(folder, "episodes", contender.name):
            kind = "sensors" if row["kind"] == "sensors" else "demand"
            seeds[Condition("", kind, float(row["scale"]))].append(int(row["seed"]))  # type: ignore[arg-type]
        for condition, own in seeds.items():
            stand = contender.trial.set_up(condition.applied_to(contender.settings))
            with contextlib.closing(stand.env):
                for seed in own:
                    play_through(stand.env, stand.controller(seed), seed)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["check", place]:
            check(Path(place))
        case [("cost" | "bare") as action, place, *overrides]:
            (cost if action == "cost" else bare)(Path(place), overrides)
        case _:
            sys.exit(__doc__)
