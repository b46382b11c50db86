"""The `detailed` abstraction: `movement`, with what a policy needs to do well at junctions that it has never seen."""

import functools
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np

from tlcrl.config.schema import checked
from tlcrl.interface import MOVEMENT_COLUMNS
from tlcrl.traffic.movement import Movements, squashed
from tlcrl.traffic.roads import CAR_LENGTH, Roads
from tlcrl.traffic.snapshot import Snapshot

_QUEUED = 1.0  # m/s
_ARRIVAL_ENDS = np.array([2.5, 5.0, 8.0, 12.0, 17.0])  # seconds from the stop line
_UPSTREAM_ENDS = np.array([50.0, 110.0])  # metres; the last band ends at env.sight
_CLOSE = 55.0  # metres from one stop line to the next, within which a few vehicles fill the road


class _Traffic:
    """The vehicles that approach a movement. Each method gives some columns, as [columns, movements]."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._roads = snapshot, snapshot.roads
        self._size = snapshot.roads.nowhere + 1
        self._near = (snapshot["movement"] < self._roads.nowhere).nonzero()[0]
        self._movement, self._distance, self._speed = (
            snapshot[n][self._near] for n in ("movement", "distance", "Speed")
        )
        self._vehicles = self._count(self._movement)

    def lanes(self) -> list[np.ndarray]:
        """On a shared lane, a green is of use only up to the first vehicle that wants another."""
        lane = self._snapshot["lane"][self._near]
        order = np.lexsort((self._distance, lane))
        lane, movement = lane[order], self._movement[order]
        is_first = np.diff(lane, prepend=-1) != 0
        first = np.maximum.accumulate(np.arange(len(lane)) * is_first)
        strangers = np.cumsum(movement != movement[first])
        is_behind = strangers > strangers[first]
        leading = self._count(movement, is_first & (self._distance[order] < 2 * CAR_LENGTH))
        longest = self._most(movement, np.arange(1.0, len(lane) + 1) - first)
        return [
            squashed(x)
            for x in (leading * 4, self._count(movement, is_behind), self._count(movement[first], is_behind), longest)
        ]

    def arrivals(self) -> list[np.ndarray]:
        is_queued = self._speed < _QUEUED
        bands = len(_ARRIVAL_ENDS) + 2
        band = np.where(is_queued, bands - 1, _ARRIVAL_ENDS.searchsorted(self._distance / np.maximum(self._speed, 3)))
        counts = np.bincount(band * self._size + self._movement, None, bands * self._size).reshape(bands, -1)
        tail = self._most(self._movement, self._distance * is_queued) / CAR_LENGTH
        return [*squashed(counts * 2), squashed(tail), self._most(self._movement, np.exp(self._distance / -20))]

    def conflicts(self) -> list[np.ndarray]:
        """The traffic that a permissive movement gives way to, and the traffic that gives way to it."""
        minor, major = self._roads.giving_way
        soon = self._count(self._movement, self._distance < 30 + 6 * self._speed)
        sums = (minor, soon[major]), (minor, self._vehicles[major]), (major, soon[minor])
        return [squashed(self._count(*pair)) for pair in sums]

    def neighbours(self) -> list[np.ndarray]:
        """Those on their way from the signal before, and what awaits a movement's own at the next."""
        snapshot, roads = self._snapshot, self._roads
        chosen = (snapshot["following"] < roads.nowhere).nonzero()[0]
        first, second = snapshot["movement"][chosen], snapshot["following"][chosen]
        distance = snapshot["following_distance"][chosen]
        gap = distance - snapshot["distance"][chosen]
        light = np.append(roads.rights[np.arange(len(roads.signals)), :, snapshot.green], 2)
        coming = (_UPSTREAM_ENDS.searchsorted(distance) * 2 + (light[first] > 0)) * self._size + second
        going = ((gap < _CLOSE) * 3 + light[second]) * self._size + first
        counts = np.bincount(np.concatenate([coming, going + 6 * self._size]), None, 12 * self._size).reshape(12, -1)
        waiting = self._vehicles + self._count(roads.movement_inside[snapshot["lane"]], snapshot["Speed"] < _QUEUED)
        fill = np.minimum(waiting[second] * CAR_LENGTH / (np.maximum(gap, CAR_LENGTH) * _site(roads)[0][second]), 2)
        is_close = np.minimum(_CLOSE / 2 / np.maximum(gap, 1), 1)
        return [*squashed(counts), *(self._most(end, each) for end in (first, second) for each in (fill, is_close))]

    def site(self) -> list[np.ndarray]:
        times = np.append(self._snapshot["switching"].T.repeat(self._roads.most_movements, axis=1), [[0], [0]], axis=1)
        return [*_site(self._roads)[1:], *np.log1p(times / 10)]

    def priority(self) -> list[np.ndarray]:
        """The weight that `env.priority` adds, near the stop line and in all."""
        weights = self._snapshot.weights()
        more = np.zeros(len(self._near)) if weights is None else np.maximum(weights[self._near] - 1, 0)
        return [squashed(self._count(self._movement, each)) for each in (more * (self._distance < 60), more)]

    def _count(self, movement: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(movement, weights, self._size)

    def _most(self, movement: np.ndarray, values: np.ndarray) -> np.ndarray:
        most = np.zeros(self._size)
        np.maximum.at(most, movement, values)
        return most


_GROUPS: dict[str, tuple[Callable[[_Traffic], list[np.ndarray]], tuple[str, ...]]] = {
    "lanes": (_Traffic.lanes, ("leading", "behind", "holding", "longest_lane")),
    "arrivals": (_Traffic.arrivals, (*(f"arriving_{band}" for band in range(6)), "queued", "tail", "nearest")),
    "conflicts": (_Traffic.conflicts, ("opposed_soon", "opposed", "opposing")),
    "neighbours": (
        _Traffic.neighbours,
        (
            *(f"upstream_{band}_{light}" for band in range(3) for light in ("stopped", "going")),
            *(f"next_{gap}_{light}" for gap in ("far", "close") for light in ("stop", "permissive", "protected")),
            *("next_fill", "next_is_close", "own_fill", "last_is_close"),
        ),
    ),
    "site": (_Traffic.site, ("speed_limit", "path", "is_crossing", "change_time", "least_green")),
    "priority": (_Traffic.priority, ("priority_near", "priority")),
}


@checked
class DetailedMovements(Movements):
    """Each group of `details` adds its columns after those of `movement`. docs/pretrained.md describes them."""

    details: tuple[Literal["lanes", "arrivals", "conflicts", "neighbours", "site", "priority"], ...]
    needs: ClassVar = (*Movements.needs, "following", "following_distance")

    @property
    def features(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*MOVEMENT_COLUMNS, *(name for group in self.details for name in _GROUPS[group][1]))

    def observe(self, snapshot: Snapshot) -> np.ndarray:
        frame, traffic = super().observe(snapshot), _Traffic(snapshot)
        if columns := [column for group in self.details for column in _GROUPS[group][0](traffic)]:
            exists = snapshot.roads.rights[..., :1] >= 0
            added = slice(len(MOVEMENT_COLUMNS), len(MOVEMENT_COLUMNS) + len(columns))
            frame[..., added] = np.array(columns).T[:-1].reshape(*frame.shape[:2], -1) * exists
        return frame


@functools.lru_cache(maxsize=8)
def _site(roads: Roads) -> np.ndarray:
    """[4, movements]: lanes, and then the speed limit, the way through the junction and whether it is for walkers."""
    table = np.zeros((4, roads.nowhere + 1))
    for number, movement in roads.movements.items():
        links = roads.links_of(number)
        speed, path = max(link.speed for link in links), max(link.path or link.crossing for link in links)
        table[:, number] = len(movement.incoming), min(speed / 14, 2), min(path / 25, 2), movement.is_crossing
    return table
