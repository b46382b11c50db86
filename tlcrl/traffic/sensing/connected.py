"""Vehicles that report their own place, speed and route."""

import hashlib
from typing import ClassVar

import numpy as np

from tlcrl.config.schema import Share, checked
from tlcrl.traffic.sensing.lanes import Lanes
from tlcrl.traffic.sensing.perfect import Fields, Perfect, Sense, on_the_road, only
from tlcrl.traffic.snapshot import Snapshot


@checked
class Connected(Perfect):
    """A vehicle is connected for its whole trip, with the chance `share`. The others are never seen."""

    share: Share
    needs: ClassVar = ("ID", "movement")

    def start(self, lanes: Lanes, rng: np.random.Generator) -> Sense:
        return _Reports(self.share, lanes, rng.bytes(16))


class _Reports:
    def __init__(self, share: float, lanes: Lanes, key: bytes) -> None:
        self._share, self._lanes, self._key = share, lanes, key
        self._is_connected: dict[str, bool] = {}
        self._approaching: dict[str, int] = {}

    def __call__(self, truth: Snapshot) -> Fields:
        known = self._is_connected
        self._is_connected = {name: known[name] if name in known else self._draw(name) for name in truth["ID"].tolist()}
        fields = on_the_road(only(truth.fields, np.array([*self._is_connected.values()], bool)), self._lanes)
        if "passed" in fields:
            before, now = self._approaching, dict(zip(fields["ID"].tolist(), fields["movement"].tolist(), strict=True))
            self._approaching, roads = now, truth.roads
            width = roads.most_movements
            gone = [old for name, old in before.items() if now.get(name, roads.nowhere) // width != old // width]
            # One that has pulled in at a bus stop is gone too, and has passed nothing.
            fields["passed"] = np.minimum(roads.per_movement(np.array(gone, np.intp)), fields["passed"])
        return fields

    def _draw(self, name: str) -> bool:
        """By its name and not in turn, so that every controller meets the same connected vehicles."""
        return (
            int.from_bytes(hashlib.blake2b(name.encode(), digest_size=4, key=self._key).digest()) < self._share * 2**32
        )
