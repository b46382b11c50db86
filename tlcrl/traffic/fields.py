"""Turns SUMO's readings into the fields of a snapshot."""

from collections.abc import Collection
from typing import Any

import numpy as np

from tlcrl.traffic.readings import DERIVED, NUMBERS, REALS, Readings, with_their_bases
from tlcrl.traffic.roads import Roads

_FLOW_MEMORY = 300.0  # seconds
_FLOW_SETTLING = 30.0


class Flow:
    """Vehicles per second, over one episode: a plain mean at first, then one that forgets."""

    def __init__(self) -> None:
        self._mean: Any = 0.0
        self._readings = 0

    def after(self, passed: np.ndarray, interval: float) -> np.ndarray:
        self._readings += 1
        weight = min(interval / min(self._readings * interval + _FLOW_SETTLING, _FLOW_MEMORY), 1)
        self._mean = self._mean + (passed / interval - self._mean) * weight
        return self._mean


class Unpacker:
    """For one episode."""

    def __init__(self, roads: Roads, interval: float, needs: Collection[str]) -> None:
        self._roads, self._interval, self._needs = roads, interval, with_their_bases(needs)
        tables = (("reals", REALS, np.dtype(float)), ("numbers", NUMBERS, np.dtype(np.intp)))
        self._tables = [
            (key, rows, kind) for key, names, kind in tables if (rows := [n for n in names if n in self._needs])
        ]
        self._others = self._needs.difference(REALS, DERIVED, ["Position"])
        self._counts = self._needs.intersection(["pending", "passed"])
        self._nobody = np.zeros((len(roads.signals), roads.most_movements))
        self._flow = Flow()

    def fields(self, readings: Readings) -> dict[str, Any]:
        fields = {name: np.array(readings[name]) for name in self._others}
        for key, names, kind in self._tables:
            table = np.frombuffer(readings[key], kind).reshape(len(names), -1)
            for row, name in enumerate(names):
                fields[name] = table[row]
        for name in self._counts:
            fields[name] = self._roads.per_movement(np.array(readings[name])) if readings[name] else self._nobody
        if "pending_weight" in readings:
            extra = np.array(readings["pending_weight"]) - 1
            fields["pending_extra"] = self._roads.per_movement(np.array(readings["pending"], dtype=np.intp), extra)
        if "Position" in readings:
            fields["Position"] = np.frombuffer(readings["Position"]).reshape(-1, 2)
        if "lights" in readings:
            fields["lights"] = readings["lights"]
        if "flow" in self._needs:
            fields["flow"] = self._flow.after(fields["passed"], self._interval)
        return fields
