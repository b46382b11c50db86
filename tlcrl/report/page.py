"""Writes a report's folder: the page, its tables and its summary."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from tlcrl.analysis.tables import write_csv
from tlcrl.atomic import write_bytes, write_json, writing
from tlcrl.report import charts, conditions, signal_log, tally, wording
from tlcrl.report.comparison import PLAN, Comparison
from tlcrl.report.method import method_of
from tlcrl.report.tables import SERVICE_LIMITS, Tables, how_combined, tabulate
from tlcrl.report.verdict import Verdict, outcome, verdicts
from tlcrl.store.rows import Row
from tlcrl.traffic.roads import Signal
from tlcrl.traffic.scenarios.files import clock

_TIMING_SECONDS = 300
_MOST_LISTED = 25  # rows of a table that has one for each signal or lock
_MOST_OPEN = 10  # with more signals, their sheets open on a click


@dataclass(frozen=True)
class Sheet:
    """What the page says about one signal. The mappings go by controller."""

    number: int
    signal: Signal
    streets: list[str]
    overall: dict[str, Row]
    approaches: list[dict[str, Row]]
    timing: dict[str, list[tuple[Row, dict[str, str]]]]  # each movement's row, and an SVG path for each colour


def write(comparison: Comparison, command: str, folder: Path) -> list[Verdict]:
    tables = tabulate(comparison)
    said, method = verdicts(comparison, tables), method_of(comparison, command)
    page = _render(comparison, tables, said, method)
    for name, table in tables.named().items():
        with writing(folder / f"{name}.csv"):
            write_csv(table, folder / f"{name}.csv")
    write_json(folder / "summary.json", _summary(comparison, tables, said, method))
    write_bytes(folder / "report.html", page.encode())
    return said


def _summary(comparison: Comparison, tables: Tables, said: Sequence[Verdict], method: Row) -> Row:
    def plain(table: pd.DataFrame, name: str, key: str) -> Row:
        own = table[table["controller"] == name].set_index(key).drop(columns="controller", errors="ignore")
        return json.loads(own.to_json(orient="index"))  # which turns NaN into null

    base = tables.episodes[tables.episodes["kind"] == "base"]
    by_name = {verdict.controller: verdict for verdict in said}
    controllers = {
        name: {
            **plain(tables.controllers, name, "controller")[name],
            "delay_by_seed": {seed: row["delay"] for seed, row in plain(base, name, "seed").items()},
            "outcome": by_name[name].outcome if name != PLAN else None,
            "verdict": str(by_name[name]) if name != PLAN else None,
            "classes": plain(tables.classes, name, "class"),
            "stress": plain(tables.stress[tables.stress["kind"] != "base"], name, "condition"),
        }
        for name in comparison.labels
    }
    return {"scenario": comparison.title, "verdict": str(said[0]), "controllers": controllers, "method": method}


def _render(comparison: Comparison, tables: Tables, said: Sequence[Verdict], method: Row) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    filters = (wording.number, wording.signed, wording.percent, wording.class_name, wording.counted, outcome, clock)
    environment.filters |= {function.__name__: function for function in filters}
    environment.tests["known"] = wording.is_number
    template = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    seconds = min(_TIMING_SECONDS, method["end"] - method["begin"])
    start = method["begin"] + math.floor((method["end"] - method["begin"] - seconds) / 120) * 60
    safety = tables.safety.drop(columns="signal")
    safety = safety.groupby("controller").agg({name: how_combined(name) for name in safety.columns[1:]})
    stress = _by(tables.stress, "condition")
    sheets = list(_sheets(comparison, tables, start, seconds))
    changes = tables.junctions[tables.junctions["controller"] == said[0].controller].reset_index()["change"]
    return template.render(
        title=comparison.title,
        labels=comparison.labels,
        colours=charts.colours_of(comparison),
        verdicts=said,
        method=method,
        charts=charts.draw(comparison, tables),
        files=list(tables.named()),
        overall=tables.controllers.set_index("controller").to_dict("index"),
        balance=tables.balance.set_index("controller").to_dict("index"),
        safety=safety.to_dict("index"),
        classes=_by(tables.classes.sort_values("count", ascending=False), "class"),
        priority=_by(tables.priority, "class"),
        stress={
            condition: stress[condition] for condition in tables.stress.sort_values("scale", kind="stable")["condition"]
        },
        locks=tables.locks.to_dict("records"),
        sheets=sheets,
        listed=sheets
        if len(sheets) <= _MOST_LISTED
        else [sheets[place] for place in changes.nlargest(_MOST_LISTED).index],
        most_listed=_MOST_LISTED,
        most_open=_MOST_OPEN,
        timing={"start": start, "seconds": seconds, "seed": min(comparison.seeds)},
        limits={"service": SERVICE_LIMITS, "reach": tally.REACH, "gap": tally.GAP, "failure": conditions.FAILURE},
    )


def _by(table: pd.DataFrame, *keys: str) -> dict[Any, dict[str, Row]]:
    """The rows by these keys, and then by controller."""
    nested: defaultdict[Any, dict[str, Row]] = defaultdict(dict)
    for row in table.to_dict("records"):
        nested[tuple(row[key] for key in keys) if len(keys) > 1 else row[keys[0]]][row["controller"]] = row
    return dict(nested)


def _sheets(comparison: Comparison, tables: Tables, start: float, seconds: float) -> Iterator[Sheet]:
    junctions, approaches = _by(tables.junctions, "signal"), _by(tables.approaches, "signal", "edge")
    greens = _by(tables.greens, "signal", "link")
    shown = {
        each.controller: each.shown for each in comparison.episodes if each.shown and each.seed == min(comparison.seeds)
    }
    for number, signal in enumerate(comparison.signals, 1):
        own = [each for each in comparison.approaches if each.signal == signal.id]
        streets = dict.fromkeys(street for each in own if (street := each.name.rpartition(" from the ")[0]))
        links = [movement.links[0] for movement in signal.movements]
        timing = {
            name: [
                (greens[signal.id, link][name], _bars(shown[name][signal.id], link, start, seconds)) for link in links
            ]
            for name in comparison.labels
        }
        rows = [approaches[signal.id, each.edge] for each in own]
        yield Sheet(number, signal, list(streets), junctions[signal.id], rows, timing)


def _bars(history: signal_log.History, link: int, start: float, seconds: float) -> dict[str, str]:
    paths: defaultdict[str, str] = defaultdict(str)
    for colour, begins, ends in signal_log.spans(history, link):
        if (left := max(begins - start, 0)) < (right := min(ends - start, seconds)):
            paths[colour] += f"M{left:.4g} 1H{right:.4g}"
    return paths
