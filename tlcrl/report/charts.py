"""The report's charts, as SVG to put inside the page."""

import io
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from tlcrl.analysis.palette import COLOURS
from tlcrl.inspection.streets import INK, Window
from tlcrl.report.comparison import PLAN, Comparison
from tlcrl.report.tables import Tables
from tlcrl.report.wording import class_name, number

_STYLE: Any = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "tlcrl",  # the same report gives the same bytes
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_GREY, _STREET, _NO_TRAFFIC = "#6b7280", "#b9bcc2", "#8a8f98"
_WIDTH = 9.0  # inches
_MOST_NUMBERED = 40  # signals on a map
_AROUND_SIGNALS = 110.0  # metres
_WIDE_RANGE = 8  # a gridlock would flatten all other points on a linear axis


@dataclass(frozen=True)
class Charts:
    delays: Markup
    classes: Markup | None  # None where it would say nothing
    maps: dict[str, Markup]
    stress: Markup | None


def colours_of(comparison: Comparison) -> dict[str, str]:
    return {PLAN: _GREY, **dict(zip(list(comparison.labels)[1:], itertools.cycle(COLOURS), strict=False))}


def draw(comparison: Comparison, tables: Tables) -> Charts:
    labels, colours = comparison.labels, colours_of(comparison)
    with matplotlib.rc_context(_STYLE):
        return Charts(
            _delays(tables, labels, colours),
            _classes(tables.classes, labels, colours) if tables.classes["class"].nunique() > 1 else None,
            {name: _map(comparison, tables, name) for name in labels if name != PLAN},
            _stress(tables.stress, labels, colours) if tables.stress["kind"].nunique() > 1 else None,
        )


def _svg(figure: Figure) -> Markup:
    """matplotlib escapes the text. Its groups' ids would repeat from one chart to the next."""
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=170, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]).replace(' target="_blank"', ""))


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def _delays(tables: Tables, labels: Mapping[str, str], colours: Mapping[str, str]) -> Markup:
    means = tables.controllers.set_index("controller")
    figure = _figure(_WIDTH, 0.55 + 0.3 * len(labels))
    axes = figure.subplots()
    axes.barh(list(labels.values()), means["delay"], color=list(colours.values()), height=0.7)
    base = tables.episodes[tables.episodes["kind"] == "base"]
    axes.plot(base["delay"], base["controller"].map(labels), "|", color=INK, markersize=7)
    for label, (_, row) in zip(labels.values(), means.iterrows(), strict=True):
        axes.annotate(
            f"{number(row['delay'])} s", (row["worst_episode"], label), (6, 0), textcoords="offset points", va="center"
        )
    axes.set(xlabel="Mean delay per vehicle, s. Each stroke is one seed.", xmargin=0.08)
    axes.invert_yaxis()
    return _svg(figure)


def _grouped_bars(axes: Axes, delays: pd.DataFrame, labels: Mapping[str, str], colours: Mapping[str, str]) -> None:
    """`delays` has a row for each group, and a column for each controller."""
    width = 0.8 / len(labels)
    for place, name in enumerate(labels):
        places = np.arange(len(delays)) + (place - (len(labels) - 1) / 2) * width
        bars = axes.bar(places, delays.reindex(columns=[name])[name], width, color=colours[name], label=labels[name])
        axes.bar_label(bars, fmt=lambda value: number(value, 0) if np.isfinite(value) else "", fontsize=7)
    axes.set_xticks(range(len(delays)), delays.index)
    axes.set(ylabel="Mean delay, s", ymargin=0.08)


def _classes(classes: pd.DataFrame, labels: Mapping[str, str], colours: Mapping[str, str]) -> Markup:
    order = classes.groupby("class")["count"].mean().sort_values(ascending=False).index
    delays = classes.pivot(index="class", columns="controller", values="delay").loc[order].rename(index=class_name)
    figure = _figure(_WIDTH, 2.7)
    _grouped_bars(figure.subplots(), delays, labels, colours)
    figure.legend(loc="outside upper center", ncols=min(len(labels), 4))
    return _svg(figure)


def _stress(stress: pd.DataFrame, labels: Mapping[str, str], colours: Mapping[str, str]) -> Markup:
    figure = _figure(_WIDTH, 3.1)
    by_demand, mishaps = figure.subplots(1, 2)
    scaled = stress[stress["kind"].isin(["base", "demand"])].sort_values("scale")
    for name in labels:
        own = scaled[scaled["controller"] == name]
        by_demand.plot(own["scale"], own["delay"], "o-", color=colours[name], markersize=4)
    by_demand.set(xlabel="Demand, as a multiple of the given", ylabel="Mean delay, s", xticks=scaled["scale"].unique())
    if scaled["delay"].max() > _WIDE_RANGE * scaled["delay"].min() > 0:
        by_demand.set_yscale("log")
        by_demand.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=ScalarFormatter())
        by_demand.yaxis.set_minor_formatter(NullFormatter())
    else:
        by_demand.set_ylim(bottom=0)
    others = stress[stress["kind"] != "demand"]
    delays = others.pivot(index="condition", columns="controller", values="delay").loc[others["condition"].unique()]
    _grouped_bars(mishaps, delays, labels, colours)
    figure.legend(loc="outside upper center", ncols=min(len(labels), 4))
    return _svg(figure)


def _map(comparison: Comparison, tables: Tables, name: str) -> Markup:
    """A disc for each signal, which links to its sheet. With few, also their numbers and a line for each approach."""
    centres = np.array([signal.centre for signal in comparison.signals])
    few = len(centres) <= _MOST_NUMBERED
    limit = _widest_change([tables.junctions, tables.approaches] if few else [tables.junctions])
    scale: Any = {
        "cmap": matplotlib.colormaps["RdBu_r"].with_extremes(bad=_NO_TRAFFIC),
        "norm": Normalize(-limit, limit),
    }
    window = Window.around(centres, _AROUND_SIGNALS + 0.03 * np.ptp(centres, axis=0).max(), 4 / 3)
    figure = Figure((5.2, 4.5))
    axes = figure.add_axes((0, 0.6 / 4.5, 1, 3.9 / 4.5))
    comparison.streets.draw(axes, window)
    for streets in axes.collections:
        streets.set(color=_STREET, rasterized=True)  # a city's lanes would take megabytes as lines

    changes = _changes(tables.junctions, name)
    size = 210 if few else float(np.clip(14_000 / len(centres), 16, 120))
    outline: Any = {"edgecolors": INK, "linewidths": 0.7, "zorder": 5, "plotnonfinite": True}
    discs = axes.scatter(centres[:, 0], centres[:, 1], s=size, c=changes, **outline, **scale)
    discs.set_urls([f"#signal-{place + 1}" for place in range(len(centres))])
    if few:
        lines = [_first_metres(each.course, min(window.width / 5, each.room / 2)) for each in comparison.approaches]
        axes.add_collection(LineCollection(lines, colors=INK, linewidths=5.2, zorder=3))
        axes.add_collection(LineCollection(lines, array=_changes(tables.approaches, name), lw=4, zorder=4, **scale))
        for place, ((x, y), change) in enumerate(zip(centres, changes, strict=True)):
            ink = "white" if abs(change) > 0.55 * limit else INK
            axes.text(x, y, str(place + 1), ha="center", va="center_baseline", color=ink, size=8, zorder=6)
    bar = figure.colorbar(discs, figure.add_axes((0.1, 0.095, 0.8, 0.025)), orientation="horizontal", extend="both")
    bar.set_label("Change in delay per vehicle against the plan, s. Blue is better.")
    return _svg(figure)


def _widest_change(tables: Sequence[pd.DataFrame]) -> float:
    """Over all controllers, so that their maps share one scale, and without the few that would bleach the rest."""
    changes = pd.concat([table["change"] for table in tables]).abs().dropna()
    return max(float(changes.quantile(0.95)), 1.0) if len(changes) else 1.0


def _changes(table: pd.DataFrame, name: str) -> np.ndarray:
    return table.loc[table["controller"] == name, "change"].to_numpy(float)


def _first_metres(course: np.ndarray, metres: float) -> Sequence[np.ndarray]:
    along = np.concatenate([[0], np.hypot(*np.diff(course, axis=0).T).cumsum()])
    end = [np.interp(metres, along, coordinates) for coordinates in course.T]
    return [*course[along < metres], np.array(end)]
