"""Induction loops, which count vehicles in and out. Where those are in between has to be estimated."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tlcrl.config.schema import NonNegative, checked
from tlcrl.errors import UserError
from tlcrl.traffic.readings import DERIVED
from tlcrl.traffic.sensing.lanes import SPACING, Lanes
from tlcrl.traffic.sensing.perfect import Fields, Perfect, Sense, on_the_road, only, without_routes
from tlcrl.traffic.snapshot import Snapshot

_STOP_LINE_LOOP = 5.0  # metres before the line within which a vehicle's front covers that loop
_GAP_TO_THE_LINE = 1.0
_ESTIMATED = ("Speed", "AllowedSpeed", "Acceleration", "WaitingTime", "Position", "ID")


@checked
class Loops(Perfect):
    """Each lane has a loop at the stop line, and each way there has one `distance` before it."""

    distance: NonNegative  # metres
    own_detectors: bool  # where the scenario has detectors on an approach, counting begins at the furthest of them
    needs: ClassVar = ("ID", "movement", "distance", "lane", "Speed", "WaitingTime")

    def check(self, wanted: Collection[str]) -> None:
        if unknown := sorted({*wanted} - {*_ESTIMATED, *DERIVED}):
            raise UserError(f"sensors=loops: a loop cannot measure {', '.join(unknown)}. A camera can.")

    def start(self, lanes: Lanes, rng: np.random.Generator) -> Sense:
        reach = np.where(self.own_detectors & (lanes.own_reach > 0), lanes.own_reach, self.distance)
        return _Tracker(lanes, np.append(reach.clip(_STOP_LINE_LOOP), -1))


@dataclass(slots=True)
class _Guess:
    """Where the controller believes a counted vehicle to be."""

    approach: int
    distance: float
    speed: float
    acceleration: float = 0.0
    stood: float = 0.0


class _Tracker:
    """A counted vehicle is taken to drive at the speed limit until it reaches the back of its lane's queue.

    The truth is used only for what the loops would tell: when a vehicle passed the first, how many are in each lane
    between the two, and how long one has stood on the last.
    """

    def __init__(self, lanes: Lanes, reach: np.ndarray) -> None:
        self._lanes, self._reach = lanes, reach  # by approach; the last is for vehicles that approach none
        self._guesses: dict[str, _Guess] = {}

    def __call__(self, truth: Snapshot) -> Fields:
        lanes = self._lanes
        approaches = lanes.approach_of[truth["movement"]]
        counted = (truth["distance"] <= self._reach[approaches]).nonzero()[0]
        names = ("ID", "lane", "movement", "distance", "Speed", "WaitingTime")
        before, self._guesses = self._guesses, {}
        queues: defaultdict[int, list[tuple[float, int, _Guess]]] = defaultdict(list)
        occupied: dict[int, float] = {}  # by lane, how long its stop-line loop has been stood on
        columns = (counted, approaches[counted], *(truth[name][counted] for name in names))
        for row, approach, name, lane, movement, distance, speed, stood in zip(
            *map(np.ndarray.tolist, columns), strict=True
        ):
            lane = lanes.heading_for(name, lane, movement)
            if (guess := before.get(name)) is None or guess.approach != approach:
                guess = self._counted_in(approach, lane, distance, speed, truth.interval)
            self._guesses[name] = guess
            queues[lane].append((guess.distance, row, guess))
            if distance <= _STOP_LINE_LOOP:
                occupied[lane] = max(stood, occupied.get(lane, 0.0))

        estimates = [
            estimate
            for lane, queue in queues.items()
            for estimate in self._advance(truth, lane, queue, occupied.get(lane, 0.0))
        ]
        rows, lane, movement, distance, speed, limit, acceleration, stood = np.array(estimates).reshape(-1, 8).T
        lane, movement = lane.astype(np.intp), movement.astype(np.intp)
        estimated = {
            "lane": lane,
            "movement": movement,
            "charged": movement,
            "distance": distance,
            "Speed": speed,
            "AllowedSpeed": limit,
            "Acceleration": acceleration,
            "WaitingTime": stood,
            "lost": np.maximum(1 - speed / limit, 0) * truth.interval,
        }
        fields = only(truth.fields, rows.astype(np.intp))
        fields |= {name: values for name, values in estimated.items() if name in fields}
        if "Position" in fields:
            fields["Position"] = np.array(
                [*map(self._position, lane.tolist(), distance.tolist(), strict=True)]
            ).reshape(-1, 2)
        if "passed" in fields:
            fields["passed"] = lanes.by_lane(fields["passed"])
        return without_routes(on_the_road(fields, lanes), truth)

    def _counted_in(self, approach: int, lane: int, distance: float, speed: float, interval: float) -> _Guess:
        """Where it would have been at the last reading, had it passed the loop at the speed limit."""
        stop_lane = self._lanes.stop_lanes[lane]
        loop = min(self._reach[approach], max(stop_lane.course[0, -1], distance))  # the road may be shorter
        since = min((loop - distance) / max(speed, 1.0), interval)
        return _Guess(approach, loop + stop_lane.speed * (interval - since), stop_lane.speed)

    def _advance(
        self, truth: Snapshot, lane: int, queue: list[tuple[float, int, _Guess]], occupied: float
    ) -> Iterator[tuple[float, ...]]:
        limit, interval = self._lanes.stop_lanes[lane].speed, truth.interval
        movement = self._lanes.likely_movement(truth, lane, occupied)
        for place, (was_at, row, guess) in enumerate(sorted(queue)):
            free, queued = was_at - limit * interval, _GAP_TO_THE_LINE + place * SPACING
            guess.distance = min(max(free, queued), self._reach[guess.approach])
            is_held = occupied > 0 and free < queued
            speed = 0.0 if is_held else min(max(was_at - guess.distance, 0) / interval, limit)
            guess.acceleration, guess.speed = (speed - guess.speed) / interval, speed
            guess.stood = occupied if place == 0 and is_held else (guess.stood + interval) * (speed == 0)
            yield row, lane, movement, guess.distance, speed, limit, guess.acceleration, guess.stood

    def _position(self, lane: int, distance: float) -> tuple[float, float]:
        along, x, y = self._lanes.stop_lanes[lane].course
        return np.interp(distance, along, x), np.interp(distance, along, y)
