"""Vehicles that report their own place, speed and route."""

import hashlib
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from tlcrl.config.schema import Share, checked
from tlcrl.traffic.sensing.lanes import Lanes
from tlcrl.traffic.sensing.perfect import Fields, Perfect, Sense, on_the_road, only
from tlcrl.traffic.sensing.unseen import UnseenQueues
from tlcrl.traffic.snapshot import Snapshot


@checked
class Connected(Perfect):
    """A vehicle is connected for its whole trip, with the chance `share`. The others are never seen.

    With `estimate`, "pending" holds how many of them are expected to stand in each queue.
    """

    share: Annotated[Share, Field(gt=0)]
    estimate: bool
    needs: ClassVar = ("ID", "movement", "distance", "Speed", "WaitingTime", "passed")

    def start(self, lanes: Lanes, rng: np.random.Generator) -> Sense:
        unseen = UnseenQueues(self.share, lanes) if self.estimate and self.share < 1 else None
        return _Reports(self.share, lanes, rng.bytes(16), unseen)


class _Reports:
    def __init__(self, share: float, lanes: Lanes, key: bytes, unseen: UnseenQueues | None) -> None:
        self._share, self._lanes, self._key, self._unseen = share, lanes, key, unseen
        self._is_connected: dict[str, bool] = {}
        self._approaching: dict[str, int] = {}

    def __call__(self, truth: Snapshot) -> Fields:
        known, roads, width = self._is_connected, truth.roads, truth.roads.most_movements
        self._is_connected = {name: known[name] if name in known else self._draw(name) for name in truth["ID"].tolist()}
        fields = on_the_road(only(truth.fields, np.array([*self._is_connected.values()], bool)), self._lanes)
        now = dict(zip(fields["ID"].tolist(), fields["movement"].tolist(), strict=True))
        gone = [old for name, old in self._approaching.items() if now.get(name, roads.nowhere) // width != old // width]
        self._approaching = now
        # One that has pulled in at a bus stop is gone too, and has passed nothing.
        fields["passed"] = np.minimum(roads.per_movement(np.array(gone, np.intp)), fields["passed"])
        if self._unseen and "pending" in fields:
            fields["pending"] = fields["pending"] + self._unseen.after(truth, fields)
        return fields

    def _draw(self, name: str) -> bool:
        """By its name and not in turn, so that every controller meets the same connected vehicles."""
        return (
            int.from_bytes(hashlib.blake2b(name.encode(), digest_size=4, key=self._key).digest()) < self._share * 2**32
        )
