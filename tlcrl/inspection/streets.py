"""Draws the streets of a running simulation, to scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

GROUND, ROAD, KERB, INK = "#f2f0e9", "#4d525b", "#9aa0a8", "#22262c"
GREEN, PERMISSIVE, YELLOW, RED = "#22c55e", "#a3e635", "#facc15", "#ef4444"


@dataclass(frozen=True)
class Window:
    """The part of the map in view, in metres."""

    centre: tuple[float, float]
    width: float
    height: float

    @classmethod
    def around(cls, points: np.ndarray, margin: float, aspect: float) -> Window:
        """The smallest window of that width to height that holds points [P, 2]."""
        low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
        width = float(max(high[0] - low[0], (high[1] - low[1]) * aspect))
        return cls(tuple((low + high) / 2), width, width / aspect)

    def points_per_metre(self, axes: Axes) -> float:
        return axes.bbox.width * 72 / axes.figure.dpi / self.width


class Streets:
    def __init__(self, api: Any) -> None:
        self.shapes = {lane: np.array(api.lane.getShape(lane)) for lane in api.lane.getIDList()}
        self.widths = {lane: api.lane.getWidth(lane) for lane in self.shapes}
        self._lanes = [lane for lane in self.shapes if not lane.startswith(":")]
        # TraCI's client cannot read the empty shape of a junction inside another.
        junctions = (name for name in api.junction.getIDList() if not name.startswith(":"))
        self._junctions = [shape for shape in map(api.junction.getShape, junctions) if len(shape) > 2]

    def points(self) -> np.ndarray:
        """[P, 2] along all lanes."""
        return np.concatenate([self.shapes[lane] for lane in self._lanes])

    def draw(self, axes: Axes, window: Window) -> None:
        """The axes must already have the window's proportions."""
        (x, y), scale = window.centre, window.points_per_metre(axes)
        axes.set(xlim=(x - window.width / 2, x + window.width / 2), xticks=[], facecolor=GROUND)
        axes.set(ylim=(y - window.height / 2, y + window.height / 2), yticks=[])
        axes.spines[:].set_visible(False)
        lines = [self.shapes[lane] for lane in self._lanes]
        widths = np.maximum(np.array([self.widths[lane] for lane in self._lanes]) * scale, 0.7)
        # The slightly wider layer below shows between the lanes as their markings.
        for colour, extra in ((KERB, 0.3), (ROAD, -0.2)):
            axes.add_collection(
                LineCollection(
                    lines, colors=colour, linewidths=widths + extra * scale, capstyle="butt", joinstyle="round"
                )
            )
        axes.add_collection(PolyCollection(self._junctions, facecolors=ROAD, edgecolors=ROAD, linewidths=0.3, zorder=2))
