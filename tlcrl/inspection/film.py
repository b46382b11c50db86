"""Turns the steps of a running simulation into frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image

from tlcrl.inspection.streets import GREEN, GROUND, INK, KERB, PERMISSIVE, RED, ROAD, YELLOW, Streets, Window
from tlcrl.traffic.roads import Roads
from tlcrl.traffic.scenarios.files import clock
from tlcrl.traffic.snapshot import HALTING

ASPECT = 4 / 3
_MOVING, _HALTED = "#38bdf8", "#fb923c"
_LIGHTS = {"G": GREEN, "g": PERMISSIVE, "y": YELLOW, "Y": YELLOW, "u": YELLOW, "o": KERB, "O": KERB}
_CAR_WIDTH, _PERSON = 1.9, 1.0  # metres
_FARTHEST_STEP = 80.0  # metres; anything that moves further has been teleported


@dataclass(frozen=True)
class Moment:
    time: float
    bodies: dict[tuple[str, str], np.ndarray]  # by kind and id, front and rear [2, 2]
    halted: frozenset[tuple[str, str]]
    lights: dict[str, str]


def capture(api: Any) -> Moment:
    bodies, halted = {}, set()
    for kind, domain in (("vehicle", api.vehicle), ("person", api.person)):
        for name in domain.getIDList():
            front, angle = np.array(domain.getPosition(name)), np.radians(domain.getAngle(name))
            length = domain.getLength(name) if kind == "vehicle" else _PERSON
            bodies[kind, name] = np.array([front, front - length * np.array([np.sin(angle), np.cos(angle)])])
            if domain.getSpeed(name) < HALTING:
                halted.add((kind, name))
    lights = {name: api.trafficlight.getRedYellowGreenState(name) for name in api.trafficlight.getIDList()}
    return Moment(api.simulation.getTime(), bodies, frozenset(halted), lights)


def resample(moments: Iterable[Moment], period: float) -> Iterator[Moment]:
    """One moment every `period` seconds, with the vehicles part of the way between two steps."""
    before, start, count = None, 0.0, 0
    for after in moments:
        if before is None:
            before, start = after, after.time
        while (time := start + count * period) < after.time - 1e-6:
            share = (time - before.time) / (after.time - before.time)
            bodies = {name: _between(body, after.bodies.get(name, body), share) for name, body in before.bodies.items()}
            yield Moment(time, bodies, before.halted & after.halted, after.lights)  # these governed the move
            count += 1
        before = after


def _between(old: np.ndarray, new: np.ndarray, share: float) -> np.ndarray:
    return old + (new - old) * share if np.abs(new - old).max() < _FARTHEST_STEP else old


class Camera:
    """Draws the streets once, and only what moves for each frame."""

    def __init__(self, api: Any, roads: Roads, window: Window, pixels: int, title: str) -> None:
        size = np.round(np.array([pixels, pixels / ASPECT]) / 2) * 2  # video codecs need even sides
        self._canvas = FigureCanvasAgg(Figure(tuple(size / 128), dpi=128))
        axes = self._axes = self._canvas.figure.add_axes((0, 0, 1, 1))
        streets = Streets(api)
        streets.draw(axes, window)
        plate = {"facecolor": GROUND, "edgecolor": "none", "pad": 3}
        style: dict[str, Any] = {"transform": axes.transAxes, "fontsize": pixels / 85, "color": INK, "bbox": plate}
        axes.text(0.02, 0.97, title, va="top", parse_math=False, **style)
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(axes.bbox)

        scale = window.points_per_metre(axes)
        self._scale = max(scale, 0.8)  # on a large map, vehicles and lights are drawn too big rather than not at all
        self._bodies = LineCollection([], capstyle="butt" if scale > 0.8 else "projecting")
        self._links, bars = _light_bars(api, roads, streets)
        self._lights = LineCollection(
            bars, linewidths=1.8 * self._scale, capstyle="butt" if scale > 0.8 else "projecting"
        )
        axes.add_collection(self._bodies)
        axes.add_collection(self._lights)
        self._status = axes.text(0.02, 0.03, "", family="monospace", **style)

    def frame(self, moment: Moment) -> Image.Image:
        self._canvas.restore_region(self._background)
        self._bodies.set_segments(list(moment.bodies.values()))
        self._bodies.set_color([_HALTED if name in moment.halted else _MOVING for name in moment.bodies])
        self._bodies.set_linewidth(
            [self._scale * (_CAR_WIDTH if kind == "vehicle" else _PERSON) for kind, _ in moment.bodies] or 1
        )
        self._lights.set_color([_LIGHTS.get(moment.lights[signal][link], RED) for signal, link in self._links])
        self._status.set_text(f"{clock(moment.time)} {len(moment.halted):3} waiting")
        for artist in (self._bodies, self._lights, self._status):
            self._axes.draw_artist(artist)
        return Image.fromarray(np.asarray(self._canvas.buffer_rgba())).convert("RGB")


def _light_bars(api: Any, roads: Roads, streets: Streets) -> tuple[list[tuple[str, int]], list[np.ndarray]]:
    """Each stop line is split between its links, from the kerb inwards."""
    links, bars = [], []
    for line in roads.stop_lines:
        lane = api.trafficlight.getControlledLinks(line.signal)[line.links[0]]
        name = next(start for start, _, _ in lane if tuple(streets.shapes[start][-1]) == tuple(line.position))
        behind, end = streets.shapes[name][-2:]
        ahead = (end - behind) / max(np.hypot(*(end - behind)), 1e-9)
        across = np.array([-ahead[1], ahead[0]]) * streets.widths[name]
        for place, link in enumerate(line.links):
            links.append((line.signal, link))
            bars.append(end + ahead * 0.6 + np.outer(np.array([place, place + 1]) / len(line.links) - 0.5, across))
    return links, bars


def palette() -> Image.Image:
    """The colours of a frame, and their blends along edges."""
    edges = [(GROUND, INK), (GROUND, ROAD), (ROAD, KERB)]
    edges += [(ROAD, colour) for colour in (_MOVING, _HALTED, GREEN, PERMISSIVE, YELLOW, RED)]
    blends = np.concatenate([np.linspace(to_rgb(below), to_rgb(above), 5) for below, above in edges])
    image = Image.new("P", (1, 1))
    image.putpalette(np.unique(np.round(blends * 255).astype(np.uint8), axis=0).tobytes())
    return image
