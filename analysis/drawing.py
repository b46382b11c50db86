"""Draws a chart as PNG and PDF. Margins are worked out in inches, so a figure is exactly as wide as asked."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from tlcrl.analysis.chart import Chart, Layout, Series
from tlcrl.analysis.labels import brief, gather
from tlcrl.analysis.tables import rounded

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "savefig.dpi": 200,
    "savefig.bbox": "standard",
    "font.enable_last_resort": False,  # each font that a PDF embeds takes a fifth of the time to draw it
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a label with dollar signs is still a label
    "text.usetex": False,
}
_LETTER, _LINE = 0.06, 0.135  # inches that a character and a line of small text take
_LEFT, _RIGHT, _BELOW = 0.78, 0.16, 0.42  # inches around a pair of axes
_WIDE_X, _WIDE_Y = 10, 5  # values that span this factor get a logarithmic axis


def draw(chart: Chart, stem: Path) -> None:
    with matplotlib.rc_context(_STYLE):
        figure = compose(chart)
        figure.savefig(f"{stem}.png", pil_kwargs={"compress_level": 2})
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})  # the same numbers give the same file


def compose(chart: Chart) -> Figure:
    layout = chart.layout
    panels = gather(chart.series, lambda series: (series.metric, series.panel))
    columns = min(layout.columns, len(panels))
    cell = layout.width / columns
    left, height = _LEFT, min(2.7, 0.62 * cell)
    if layout.chart == "bars":
        left = min(cell / 2, 0.2 + _LETTER * max(len(series.label) for series in chart.series))
        height = 0.15 + 0.2 * max(map(len, panels))
    headings = [_wrapped(panel[0].panel, cell - left) for panel in panels]
    above = 0.1 + max(map(_height, headings))
    title = _wrapped(layout.title, layout.width * 0.8)
    caption = _wrapped(layout.caption, layout.width * 1.12)
    legend, legend_columns = _legend_entries(chart) if layout.chart == "curves" else ({}, 1)
    legend_height = math.ceil(len(legend) / legend_columns) * (max(map(_height, legend), default=0) + 0.025)
    footer = legend_height + _height(caption) + 0.12
    total = _height(title) + 0.06 + math.ceil(len(panels) / columns) * (above + height + _BELOW) + footer

    figure = Figure(figsize=(layout.width, total))
    figure.text(0.5, 1 - 0.07 / total, title, ha="center", va="top", fontsize=10)
    figure.text(0.5, 0.04 / total, caption, ha="center", va="bottom", fontsize=6.5, color="#444444")
    if legend:
        anchor = (0.5, footer / total)
        figure.legend(
            list(legend.values()), list(legend), loc="upper center", bbox_to_anchor=anchor, ncols=legend_columns,
            frameon=False, borderaxespad=0, columnspacing=1.4,
        )  # fmt: skip
    for index, (panel, heading) in enumerate(zip(panels, headings, strict=True)):
        row, column = divmod(index, columns)
        bottom = total - _height(title) - 0.06 - (row + 1) * (above + height) - row * _BELOW
        box = (
            (column * cell + left) / layout.width,
            bottom / total,
            (cell - left - _RIGHT) / layout.width,
            height / total,
        )
        axes = figure.add_axes(box, xlabel=panel[0].x_label, ylabel=panel[0].y_label)
        axes.set_title(heading, y=1)
        if layout.chart == "bars":
            _bars(axes, panel, left)
        else:
            (_curves if layout.chart == "curves" else _scatter)(axes, panel)
            _scale(axes, [series for series in chart.series if series.metric == panel[0].metric], layout)
    return figure


def _curves(axes: Axes, panel: Sequence[Series]) -> None:
    for series in panel:
        x, mean, low, high = series.points[["x", "mean", "low", "high"]].to_numpy(float).T
        if "raw" in series.points and not np.allclose(raw := series.points["raw"].to_numpy(float), mean):
            size = 2.4 if len(x) < 60 else 1.4
            axes.plot(x, raw, "o", color=series.colour, markersize=size, markeredgewidth=0, alpha=0.45, zorder=1.5)
        axes.plot(x, mean, color=series.colour, linestyle=series.line, marker="o" if len(x) < 4 else "", markersize=3)
        if np.isfinite(low).any():
            if len(x) == 1:
                axes.vlines(x, low, high, color=series.colour, alpha=0.5)
            axes.fill_between(x, low, high, color=series.colour, alpha=0.16, linewidth=0)
    axes.margins(x=0.02)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    _number_ticks(axes.xaxis)


def _bars(axes: Axes, panel: Sequence[Series], room: float) -> None:
    for place, series in enumerate(panel):
        mean, low, high = series.points[["mean", "low", "high"]].to_numpy(float)[0]
        axes.barh(place, mean, height=0.65, color=series.colour, alpha=0.8 if series.line == "solid" else 0.4)
        axes.hlines(place, low, high, color="black", linewidth=0.9)
        axes.annotate(
            rounded(mean), (1, place), xycoords=("axes fraction", "data"), ha="right", va="center", fontsize=7
        )
    axes.margins(x=0.15)
    axes.set_yticks(range(len(panel)), [_wrapped(series.label, room - 0.1) for series in panel])
    axes.set_ylim(len(panel) - 0.4, -0.6)
    axes.grid(visible=False, axis="y")
    _number_ticks(axes.xaxis)
    if all(series.points["mean"].min() >= 0 for series in panel):
        axes.set_xlim(left=0)
    else:
        left, right = axes.get_xlim()
        axes.set_xlim(right=right + 0.12 * (right - left))  # room for the numbers


def _scatter(axes: Axes, panel: Sequence[Series]) -> None:
    """The first series is drawn as dots, and any other as stars."""
    values = list(dict.fromkeys(str(x) for series in panel for x in series.points["x"]))
    numbers = pd.to_numeric(pd.Series(values), errors="coerce")
    if numbers.isna().any() or len(values) <= 5:
        numbers = pd.Series(range(len(values)))
        axes.set_xticks(numbers, values, rotation=20 * (sum(map(len, values)) > 28))
        axes.set_xlim(-0.5, len(values) - 0.5)
    else:
        if numbers.min() > 0 and _spans(numbers.to_numpy(), _WIDE_X):
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if numbers.max() < 100 * numbers.min() else (1,)))
            axes.xaxis.set_minor_locator(NullLocator())
        else:
            axes.locator_params(axis="x", nbins=4)
        _number_ticks(axes.xaxis)
    places = dict(zip(values, numbers, strict=True))
    for series in panel:
        x = [places[str(value)] for value in series.points["x"]]
        marker, size = ("o", 3) if series is panel[0] else ("*", 9)
        axes.vlines(x, series.points["low"], series.points["high"], color=series.colour, alpha=0.3, linewidth=0.8)
        axes.plot(x, series.points["mean"], marker, color=series.colour, markersize=size, markeredgewidth=0)


def _scale(axes: Axes, alike: Sequence[Series], layout: Layout) -> None:
    """Panels of one metric share their range. It follows the means: the band of two seeds would flatten them."""
    values = np.concatenate([series.points[["mean", "low", "high"]].to_numpy(float) for series in alike])
    raw = [series.points["raw"].to_numpy(float) for series in alike if "raw" in series.points]
    means = np.concatenate([values[:, 0], *raw])
    one_sign = means.min() > 0 or means.max() < 0
    logarithmic = one_sign and (layout.y_scale == "log" or (layout.y_scale == "auto" and _spans(means, _WIDE_Y)))
    if logarithmic:
        axes.set_yscale("symlog", linthresh=np.abs(means).min() / 100)
        axes.set_ylabel(f"{axes.get_ylabel()}, log scale")
        low, high = sorted(np.sign(means[0]) * np.array([np.abs(means).min() / 1.4, np.abs(means).max() * 1.4]))
    else:
        span = np.ptp(means) or abs(means[0]) or 1
        low = max(min(np.nanmin(values), means.min()), means.min() - span / 4) - span / 20
        high = min(max(np.nanmax(values), means.max()), means.max() + span / 4) + span / 20
    low, high = low if layout.y_min is None else layout.y_min, high if layout.y_max is None else layout.y_max
    if logarithmic:
        digits = (1, 2, 5) if np.abs(means).max() < 300 * np.abs(means).min() else (1,)
        ticks = [sign * digit * 10.0**power for sign in (-1, 1) for power in range(-12, 13) for digit in digits]
        axes.set_yticks([tick for tick in ticks if low <= tick <= high and abs(tick) > np.abs(means).min() / 100])
        axes.yaxis.set_minor_locator(NullLocator())
    axes.set_ylim(low, high)
    _number_ticks(axes.yaxis)


def _legend_entries(chart: Chart) -> tuple[dict[str, Line2D], int]:
    """The entries, and how many columns of them fit."""
    namesakes = gather(chart.series, lambda series: series.label)
    uneven = len({series.seeds for series in chart.series}) > 1
    entries = {}
    for alike in namesakes:
        seeds = "/".join(dict.fromkeys(str(series.seeds) for series in alike))
        ends = dict.fromkeys(
            (series.metric, rounded(series.points["raw"].iloc[-1])) for series in alike if "raw" in series.points
        )
        last = ": " + " / ".join(value for _, value in ends) if ends else ""
        text = _wrapped(alike[0].label + (f" (n={seeds})" if uneven else "") + last, chart.layout.width - 0.6)
        entries[text] = Line2D([], [], color=alike[0].colour, linestyle=alike[0].line)
    widest = 0.4 + 0.92 * _LETTER * max(len(line) for text in entries for line in text.split("\n"))
    rows = math.ceil(len(entries) / max(1, int(chart.layout.width / widest)))
    return entries, math.ceil(len(entries) / rows)


def _spans(values: np.ndarray, factor: float) -> bool:
    return np.abs(values).max() >= factor * np.abs(values).min()


def _number_ticks(axis: Axis) -> None:
    """Plain numbers, in thousands or millions where the whole axis calls for it."""

    def text(value: float, _position: int) -> str:
        if axis.get_scale() != "linear" and abs(value) < 1:
            return brief(float(value)).replace("-", "−")
        largest = np.abs(axis.get_view_interval()).max() if axis.get_scale() == "linear" else abs(value) / 5
        size, unit = next(((size, unit) for size, unit in ((1e6, "M"), (1e3, "k")) if largest >= 20 * size), (1, ""))
        return f"{round(value / size, 12):z,.8g}{unit if value else ''}".replace("-", "−")

    axis.set_major_formatter(FuncFormatter(text))


def _wrapped(text: str, inches: float) -> str:
    return textwrap.fill(text, max(8, int(inches / _LETTER)))


def _height(text: str) -> float:
    return _LINE * len(text.splitlines())
