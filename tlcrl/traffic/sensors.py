"""Turns SUMO's readings into the fields of a snapshot."""

from typing import Any

import numpy as np

from tlcrl.traffic.readings import Readings
from tlcrl.traffic.roads import Roads

_FLOW_MEMORY = 300.0  # seconds
_FLOW_SETTLING = 30.0
_NUMBERED = ("lane", "movement", "charged", "passed", "pending")


class Sensors:
    """For one episode."""

    def __init__(self, roads: Roads, interval: float, with_flow: bool) -> None:
        self._roads, self._interval, self._with_flow = roads, interval, with_flow
        self._nobody = np.zeros((len(roads.signals), roads.most_movements))
        self._flow, self._readings = self._nobody, 0

    def fields(self, readings: Readings) -> dict[str, Any]:
        roads = self._roads
        fields = {
            name: np.array(values, np.intp if name in _NUMBERED else None) if type(values) is list else values
            for name, values in readings.items()
        }
        if "Position" in fields:
            fields["Position"] = np.frombuffer(fields["Position"]).reshape(-1, 2).copy()
        if "charged" in fields:
            # What a vehicle loses in the junction and in speeding up again is the doing of the signal behind it.
            lane = fields["lane"]
            charged = roads.movement_near[lane]
            for claim in (fields["charged"], fields["movement"], roads.movement_inside[lane]):
                np.copyto(charged, claim, where=claim < roads.nowhere)
            fields["charged"] = charged
        if "pending" in fields:
            fields["pending"] = roads.per_movement(fields["pending"]) if readings["pending"] else self._nobody
        if "passed" in fields:
            fields["passed"] = roads.per_movement(fields["passed"])
        if self._with_flow:
            fields["flow"] = self._flow = self._flow + (fields["passed"] / self._interval - self._flow) * self._weight()
        return fields

    def _weight(self) -> float:
        """Of the newest reading in a running mean: a plain mean at first, then one that forgets."""
        self._readings += 1
        return min(self._interval / min(self._readings * self._interval + _FLOW_SETTLING, _FLOW_MEMORY), 1)
