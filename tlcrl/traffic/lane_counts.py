"""The states and rewards of PressLight, CoLight and Advanced-CoLight.

Each frame is a vector that begins with a bit for each incoming lane: whether the current green serves it.
"""

from typing import ClassVar

import numpy as np

from tlcrl.config.schema import Count, NonNegative, checked
from tlcrl.traffic.snapshot import Snapshot

_QUEUES = ("lane", "movement", "Speed")


@checked
class LaneCounts:
    """The bits, and the vehicles on each incoming lane."""

    frames: Count
    needs: ClassVar = ("lane", "movement")
    features: ClassVar = ("green", "vehicles")

    def observe(self, snapshot: Snapshot) -> np.ndarray:
        approaches, everyone = snapshot.roads.approaches, np.ones(len(snapshot["lane"]), bool)
        return np.hstack([approaches.open_lanes(snapshot), approaches.count(snapshot, everyone)])


@checked
class LaneSegments:
    """The bits, and then for each segment from a lane's entry on, the vehicles on the incoming and outgoing lanes."""

    frames: Count
    segments: Count
    needs: ClassVar = ("lane", "movement", "LanePosition")
    features: ClassVar = ("green", "incoming", "outgoing")

    def observe(self, snapshot: Snapshot) -> np.ndarray:
        roads, lane, approaches = snapshot.roads, snapshot["lane"], snapshot.roads.approaches
        segment = (snapshot["LanePosition"] / approaches.lengths[lane] * self.segments).astype(int)
        columns = [approaches.open_lanes(snapshot)]
        for number in range(self.segments):
            counts = roads.per_lane(lane, segment.clip(0, self.segments - 1) == number)
            columns += [counts[approaches.incoming], counts[approaches.outgoing]]
        columns[1] = columns[1] + approaches.behind(snapshot, np.ones(len(lane), bool))
        return np.hstack(columns)


@checked
class PressureDemand:
    """The bits, each lane's efficient pressure, and the moving vehicles on it that are within a decision's reach."""

    frames: Count
    needs: ClassVar = (*_QUEUES, "AllowedSpeed", "distance")
    features: ClassVar = ("green", "efficient_pressure", "demand")

    def observe(self, snapshot: Snapshot) -> np.ndarray:
        lanes = snapshot.roads.approaches
        return np.hstack([lanes.open_lanes(snapshot), lanes.efficient_pressure(snapshot), lanes.demand(snapshot)])


@checked
class QueueLength:
    """Minus the halted vehicles on the incoming lanes."""

    weight: NonNegative
    needs: ClassVar = _QUEUES

    def terms(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        return {"queue": -self.weight * snapshot.roads.approaches.count(snapshot, snapshot.halted()).sum(axis=1)}


@checked
class QueuePressure:
    """Minus the absolute difference between the halted vehicles on the incoming lanes and on the outgoing ones."""

    weight: NonNegative
    needs: ClassVar = _QUEUES

    def terms(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        incoming, outgoing = snapshot.roads.approaches.queues(snapshot)
        return {"pressure": -self.weight * np.abs(incoming.sum(axis=1) - outgoing.sum(axis=1))}
