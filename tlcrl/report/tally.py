"""Follows every vehicle through an episode, and charges what it loses to the approach that held it up.

SUMO's output by edge would not add up: it counts a vehicle that stands across the end of an edge twice.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tlcrl.report.site import Approach
from tlcrl.traffic.roads import Roads

REACH = 200.0  # metres before a stop line within which all loss is the signal's, or further if its queue is longer
QUEUEING = 5 / 3.6  # m/s
GAP = 30.0  # metres between two vehicles that end a queue; a side street may have to be kept clear
_CAR = 7.5  # metres, with its gap


@dataclass(frozen=True)
class Sighting:
    """SUMO's vehicles at one moment."""

    time: float
    names: Sequence[str]
    lost: Sequence[float]  # seconds since each set out
    lanes: Sequence[str]
    ahead: Sequence[Sequence[tuple[str, int, float, str]]]  # signal, link, distance and light
    queueing: dict[int, tuple[float, float]]  # by place in the lists: its length, and how long it has stood


def sight(api: Any) -> Sighting:
    vehicle = api.vehicle
    names = vehicle.getIDList()
    ahead = [signals[:1] + tuple(s for s in signals[1:] if s[2] <= REACH) for signals in map(vehicle.getNextTLS, names)]
    queueing = {
        place: (vehicle.getLength(name), vehicle.getWaitingTime(name))
        for place, name in enumerate(names)
        if ahead[place] and vehicle.getSpeed(name) < QUEUEING and not vehicle.isStopped(name)
    }
    lost, lanes = list(map(vehicle.getTimeLoss, names)), list(map(vehicle.getLaneID, names))
    return Sighting(api.simulation.getTime(), names, lost, lanes, ahead, queueing)


class Tally:
    """Approaches go by their place in the list. Give `note` a sighting at each decision."""

    def __init__(self, roads: Roads, approaches: Sequence[Approach]) -> None:
        self._approaches = approaches
        self._at_link = {(each.signal, link): number for number, each in enumerate(approaches) for link in each.links}
        of_edge = {each.edge: number for number, each in enumerate(approaches)}
        self._let_in_by = {
            lane: of_edge[movement.turns[0][0]]
            for movement in roads.movements.values()
            if movement.turns[0][0] in of_edge
            for lane in movement.inside
        }
        self._last: dict[str, tuple[float, int | None]] = {}  # by vehicle: its loss so far, and who was holding it up
        self._met: defaultdict[int, set[str]] = defaultdict(set)
        self._queues: list[list[float]] = []
        self._lost = [0.0] * len(approaches)
        self._entered_at: dict[str, int] = {}
        # By signal and link, the times at which someone stood there, and for how long they had.
        self.standing: defaultdict[tuple[str, int], dict[float, float]] = defaultdict(dict)

    def note(self, seen: Sighting) -> None:
        heading = [self._at_link.get(ahead[0][:2]) if ahead else None for ahead in seen.ahead]
        queues = self._queue_lengths(seen, heading)
        self._queues.append(queues)
        for name, lost, lane, ahead, approach in zip(
            seen.names, seen.lost, seen.lanes, seen.ahead, heading, strict=True
        ):
            if approach is not None and ahead[0][2] > max(REACH, queues[approach] + GAP):
                approach = None
            if approach is not None:
                self._met[approach].add(name)
            for signal, link, *_ in ahead[1:]:  # it may be past a close second signal by the next sighting
                if (later := self._at_link.get((signal, link))) is not None:
                    self._met[later].add(name)
            holder = self._let_in_by.get(lane, approach)
            if name not in self._last and holder is not None:
                self._entered_at[name] = holder
                self._met[holder].add(name)
            before, held_by = self._last.get(name, (0.0, None))
            if (charged := holder if held_by is None else held_by) is not None:
                self._lost[charged] += lost - before
            self._last[name] = lost, holder
        for place, (_, stood) in seen.queueing.items():
            signal, link, distance, _ = seen.ahead[place][0]
            if stood and distance <= GAP:
                times = self.standing[signal, link]
                times[seen.time] = max(times.get(seen.time, 0.0), stood)

    def by_approach(self, kept_out: dict[str, float]) -> list[dict[str, Any]]:
        """`kept_out` holds how long each vehicle waited to enter. That is charged to the approach where it did."""
        entry = [0.0] * len(self._approaches)
        for name, approach in self._entered_at.items():
            entry[approach] += kept_out.get(name, 0.0)
        return [
            {
                "signal": approach.signal,
                "edge": approach.edge,
                "vehicles": len(self._met[number]),
                "seconds_lost": self._lost[number] + entry[number],
                "queue_p95": float(np.percentile(queue, 95)),
                "queue_max": float(queue.max()),
                "full_share": float(np.mean(queue > max(approach.room - _CAR, 0))),
            }
            for number, (approach, queue) in enumerate(zip(self._approaches, np.array(self._queues).T, strict=True))
        ]

    def by_signal(self) -> dict[str, int]:
        """The vehicles that met each. One that passes two stop lines of a signal counts once."""
        met: defaultdict[str, set[str]] = defaultdict(set)
        for number, names in self._met.items():
            met[self._approaches[number].signal] |= names
        return {signal: len(names) for signal, names in met.items()}

    def _queue_lengths(self, seen: Sighting, heading: Sequence[int | None]) -> list[float]:
        """From the stop line to the last slow vehicle's tail in an unbroken line, whose front may be moving off."""
        lines: dict[int, list[tuple[float, int]]] = {
            approach: [] for place in seen.queueing if (approach := heading[place]) is not None
        }
        for place, approach in enumerate(heading):
            if approach in lines:
                lines[approach].append((seen.ahead[place][0][2], place))
        queues = [0.0] * len(self._approaches)
        for approach, line in lines.items():
            tail = 0.0
            for distance, place in sorted(line):
                if distance - tail > GAP:
                    break
                tail = max(tail, distance + seen.queueing.get(place, (_CAR,))[0])
                if place in seen.queueing:
                    queues[approach] = tail
        return queues
