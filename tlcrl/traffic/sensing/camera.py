"""Cameras at the junction, which see a stretch of each road and make mistakes."""

from functools import partial
from typing import ClassVar

import numpy as np

from tlcrl.config.schema import NonNegative, Positive, Share, checked
from tlcrl.traffic.sensing.lanes import SPACING, Lanes
from tlcrl.traffic.sensing.perfect import Fields, Perfect, Sense, on_the_road, only, without_routes
from tlcrl.traffic.snapshot import Snapshot


@checked
class Camera(Perfect):
    """It sees who is within `range` of a stop line by road, or of a signal's centre. It does not know who will turn."""

    range: Positive  # metres
    miss: Share  # the chance that a vehicle is overlooked in one reading
    position_noise: NonNegative  # standard deviation in metres
    speed_noise: NonNegative  # standard deviation as a share of the speed
    needs: ClassVar = ("ID", "movement", "distance", "lane", "Position", "Speed", "WaitingTime")

    def start(self, lanes: Lanes, rng: np.random.Generator) -> Sense:
        return partial(self._read, lanes, rng)

    def _read(self, lanes: Lanes, rng: np.random.Generator, truth: Snapshot) -> Fields:
        roads = truth.roads
        is_approaching = (lanes.approach_of[truth["movement"]] >= 0) & (truth["distance"] <= self.range)
        # The nearest signal by road, as a camera cannot see into the street behind the houses.
        signal = roads.movement_near[truth["lane"]] // roads.most_movements
        centres = np.array([*(each.centre for each in roads.signals), (np.inf, np.inf)])
        is_near = np.hypot(*(truth["Position"] - centres[signal]).T) <= self.range
        seen = (is_approaching | is_near) & (rng.random(len(signal)) >= self.miss)
        fields, is_approaching = only(truth.fields, seen), is_approaching[seen]

        count, distance = len(is_approaching), fields["distance"]
        fields["movement"] = self._movements(lanes, truth, fields, is_approaching)
        blurred = (distance + rng.normal(0, self.position_noise, count)).clip(0, roads.sight)
        fields["distance"] = np.where(is_approaching, blurred, roads.sight)
        fields["Position"] = fields["Position"] + rng.normal(0, self.position_noise, (count, 2))
        fields["Speed"] = fields["Speed"] * rng.normal(1, self.speed_noise, count).clip(0)
        if "charged" in fields:
            fields["charged"] = np.where(is_approaching, fields["movement"], fields["charged"])
        if "passed" in fields:
            fields["passed"] = lanes.by_lane(rng.binomial(fields["passed"].astype(int), 1 - self.miss))
        return without_routes(on_the_road(fields, lanes), truth)

    def _movements(self, lanes: Lanes, truth: Snapshot, fields: Fields, is_approaching: np.ndarray) -> np.ndarray:
        names = ("ID", "lane", "movement", "distance", "WaitingTime")
        rows = list(zip(*(fields[name][is_approaching].tolist() for name in names), strict=True))
        heading = [lanes.heading_for(*row[:3]) for row in rows]
        stood = {lane: row[4] for lane, row in zip(heading, rows, strict=True) if row[3] < SPACING and row[4]}
        likely = {lane: lanes.likely_movement(truth, lane, stood.get(lane, 0.0)) for lane in set(heading)}
        movements = np.full(len(is_approaching), truth.roads.nowhere)
        movements[is_approaching] = [likely[lane] for lane in heading]
        return movements
