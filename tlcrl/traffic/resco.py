"""The states and rewards of the RESCO benchmark's IDQN, IPPO and MPLight (Ault and Sharon, 2021)."""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np

from tlcrl.config.schema import Count, Positive, checked
from tlcrl.traffic.snapshot import Snapshot

_VEHICLES, _SPEED = 28, 20  # what IDQN divides counts and speeds by


class _Waits:
    """Once seen halted, a vehicle waits until it leaves the signal's lanes, even while it moves up."""

    def __init__(self) -> None:
        self._time = math.inf
        self._since: dict[tuple[str, int], float] = {}  # by vehicle and signal

    def of(self, snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
        """The vehicles in sight on an incoming lane, and each one's wait. Call it at every decision."""
        now, roads = snapshot.time, snapshot.roads
        known = self._since if now > self._time else {}  # or else another episode has begun
        signal = roads.approaches.signal_of[snapshot["lane"]]
        seen = ((signal >= 0) & (snapshot["movement"] < roads.nowhere)).nonzero()[0]
        keys = zip(snapshot["ID"][seen].tolist(), signal[seen].tolist(), strict=True)
        since = {
            key: known.get(key, now - stood)
            for key, stood in zip(keys, snapshot["WaitingTime"][seen].tolist(), strict=True)
        }
        self._time, self._since = now, {key: began for key, began in since.items() if began < now}
        return seen, now - np.fromiter(since.values(), float, len(since))


class _Watching:
    needs: ClassVar[tuple[str, ...]] = ("ID", "WaitingTime", "lane", "movement")

    @cached_property
    def _waits(self) -> _Waits:
        return _Waits()

    def _queues(self, snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
        """Incoming [n, lanes] and outgoing [n, exit lanes]. A lane that leads to no signal has none."""
        (seen, wait), approaches = self._waits.of(snapshot), snapshot.roads.approaches
        queues = snapshot.roads.per_lane(snapshot["lane"][seen], wait > 0)
        return queues[approaches.incoming], queues[approaches.outgoing]


@checked
class LaneWaits(_Watching):
    """[n, rows, 5], with a row for each lane. The flag is in the row whose number is the current green's."""

    frames: Count
    needs: ClassVar = (*_Watching.needs, "Speed")
    features: ClassVar = ("flag", "approaching", "wait", "queue", "speeds")

    def observe(self, snapshot: Snapshot) -> np.ndarray:
        roads, (seen, wait) = snapshot.roads, self._waits.of(snapshot)
        lane, incoming = snapshot["lane"][seen], roads.approaches.incoming
        signals, lanes = incoming.shape
        frame = np.zeros((signals, max(lanes, roads.most_greens, 2), len(self.features)), np.float32)
        frame[np.arange(signals), snapshot.green, 0] = 1
        for column, weights in enumerate((wait == 0, wait, wait > 0, snapshot["Speed"][seen] / _SPEED), 1):
            frame[:, :lanes, column] = roads.per_lane(lane, weights)[incoming] / _VEHICLES
        return frame


@checked
class TurnPressure(_Watching):
    """[n, turns, 2 + greens]: a turn's queue less that of the road that it leads to, and whether it has green now.

    Then for each green, 1 if it serves the turn, 0 if not, and -1 if the signal has no such green.
    """

    frames: Count
    features: ClassVar = ("pressure", "green_now", "greens")

    def observe(self, snapshot: Snapshot) -> np.ndarray:
        roads, (incoming, outgoing) = snapshot.roads, self._queues(snapshot)
        approaches, serves = roads.approaches, roads.approaches.turn_serves
        pressure = approaches.turn_lanes @ incoming[..., None] - approaches.turn_exits @ outgoing[..., None]
        now = serves[np.arange(len(serves)), :, snapshot.green, None]
        return np.concatenate([pressure, now, np.where(roads.rights[:, :1] < 0, -1, serves)], axis=2)


@checked
class TotalWait(_Watching):
    """Minus the waits of all who are queued at the signal, in units of `seconds`, and no less than `-limit`."""

    seconds: Positive
    limit: Positive

    def terms(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        roads, (seen, wait) = snapshot.roads, self._waits.of(snapshot)
        total = np.bincount(roads.approaches.signal_of[snapshot["lane"][seen]], wait, len(roads.signals))
        return {"wait": -np.minimum(total / self.seconds, self.limit)}


@checked
class QueueDifference(_Watching):
    """The queues at the next signals, on the roads that lead there, less the signal's own."""

    def terms(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        incoming, outgoing = self._queues(snapshot)
        return {"incoming": -incoming.sum(axis=1), "downstream": outgoing.sum(axis=1)}
