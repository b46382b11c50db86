"""A scenario's map with its signals named, and each green of the first few."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path as Line

from tlcrl.inspection.streets import GREEN, INK, KERB, PERMISSIVE, RED, Streets, Window
from tlcrl.traffic.roads import Roads, Signal

MOST_DETAILED = 8  # signals whose greens are drawn
_WIDTH, _MAP_HEIGHT, _CAPTION, _GAP = 9.0, 6.0, 0.3, 0.06  # inches
_COLUMNS = 4
_LONGEST_LABEL = 22


def draw_scenario(title: str, streets: Streets, roads: Roads, paths: dict[str, list[list[np.ndarray]]]) -> Figure:
    """`paths` holds for each signal and each of its links the ways through the junction, [P, 2] each."""
    greens = [
        (signal, green) for signal in roads.signals[:MOST_DETAILED] for green in range(len(signal.program.greens))
    ]
    side = _WIDTH / _COLUMNS
    height = _CAPTION + _MAP_HEIGHT + -(-len(greens) // _COLUMNS) * (side + _CAPTION) + _CAPTION
    figure = Figure((_WIDTH, height), dpi=130)

    def panel(left: float, top: float, width: float, tall: float, caption: str, size: int) -> Axes:
        axes = figure.add_axes((left / _WIDTH, 1 - (top + _CAPTION + tall) / height, width / _WIDTH, tall / height))
        axes.set_title(caption, loc="left", fontsize=size, color=INK, pad=4, parse_math=False)
        return axes

    overview = panel(_GAP, 0, _WIDTH - 2 * _GAP, _MAP_HEIGHT, title, 11)
    _draw_overview(overview, streets, roads, (_WIDTH - 2 * _GAP) / _MAP_HEIGHT)
    for place, (signal, green) in enumerate(greens):
        row, column = divmod(place, _COLUMNS)
        top = _CAPTION + _MAP_HEIGHT + row * (side + _CAPTION)
        caption = f"{roads.signals.index(signal) + 1}  {_short(signal.id)}: green {green}"
        axes = panel(column * side + _GAP, top, side - 2 * _GAP, side - 2 * _GAP, caption, 7)
        _draw_green(axes, streets, signal.program.greens[green], paths[signal.id])
    key = "Blue: controlled signals. Grey: left to SUMO. Solid arrows: protected. Dashed arrows: must give way."
    figure.text(_GAP / _WIDTH, _CAPTION / 2 / height, key, fontsize=8, color=INK)
    return figure


def _draw_overview(axes: Axes, streets: Streets, roads: Roads, aspect: float) -> None:
    points = streets.points()
    window = Window.around(points, 0.06 * np.ptp(points, axis=0).max(), aspect)
    streets.draw(axes, window)
    controlled = {signal.id for signal in roads.signals}
    for name in {line.signal for line in roads.stop_lines} - controlled:
        centre = np.mean([line.position for line in roads.stop_lines if line.signal == name], axis=0)
        axes.plot(*centre, "o", markersize=8, color=KERB, markeredgecolor="white", zorder=3)
    for number, signal in enumerate(roads.signals, 1):
        axes.plot(*signal.centre, "o", markersize=13, color="#2563eb", markeredgecolor="white", zorder=4)
        axes.text(*signal.centre, str(number), color="white", fontsize=7, ha="center", va="center_baseline", zorder=5)
        if len(roads.signals) <= MOST_DETAILED:  # more names would cover each other; the numbers are in the listing
            _label(axes, signal)
    metres = 10 ** np.floor(np.log10(window.width / 4))
    left, bottom = np.array(window.centre) - np.array([window.width, window.height]) * 0.47
    axes.plot([left, left + metres], [bottom, bottom], color=INK, solid_capstyle="butt")
    axes.annotate(f"{metres:g} m", (left, bottom), (0, 4), textcoords="offset points", fontsize=8, color=INK)


def _label(axes: Axes, signal: Signal) -> None:
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1.5}
    axes.annotate(
        _short(signal.id), signal.centre, (10, 4), textcoords="offset points", fontsize=7, bbox=box, parse_math=False
    )


def _draw_green(axes: Axes, streets: Streets, state: str, paths: list[list[np.ndarray]]) -> None:
    streets.draw(axes, Window.around(np.concatenate([path for ways in paths for path in ways]), 8, 1))
    for light, ways in zip(state, paths, strict=False):  # a state may have letters to spare
        for path in ways:
            if light in "Gg":
                colour, dashes = (GREEN, "-") if light == "G" else (PERMISSIVE, (0, (2, 1.5)))
                axes.plot(*path.T, color=colour, linestyle=dashes, linewidth=1.1, zorder=3)
                last = next(([a, b] for b, a in pairwise(path[::-1]) if np.hypot(*(b - a)) > 0.1), path[-2:])
                head = FancyArrowPatch(path=Line(last), arrowstyle="-|>", mutation_scale=8, linewidth=0, color=colour)
                axes.add_patch(head).set_zorder(4)
            else:
                axes.plot(*path[0], "o", color=RED, markersize=2.5, zorder=2.5)


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"
