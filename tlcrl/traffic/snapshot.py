"""The traffic at one moment, as arrays. Abstractions, rewards and baselines are functions of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.traffic.roads import Roads

HALTING = 0.1  # m/s, as in SUMO
_CRAWLING = 1.0


@dataclass(slots=True)
class Snapshot:
    """`snapshot[name]` gives a field that some component has listed in its `needs`.

    Vehicles that are parked or at a scheduled stop are left out, as no signal holds them up.

    Any of TraCI's vehicle variables, named as after `vehicle.get`, has one row per vehicle: "Speed", "Position",
    "CO2Emission", "VehicleClass", "ID". So do these, which are worked out from several:

        lane      its number in `roads.lanes`
        movement  the movement that it is approaching within sight, or `roads.nowhere`
        distance  metres to that stop line
        following, following_distance   the same for the stop line after that one
        charged   the movement that it crosses in, or else approaches, or else has just passed, or else is near
        lost      seconds lost since the last decision

    And for the signals:

        pending   [n, most movements] vehicles waiting to enter the network, and people waiting to cross
        passed    [n, most movements] vehicles that have passed the stop line since the last decision
        flow      [n, most movements] the same per second, averaged over about five minutes
        switching [n, 2] the mean seconds of a change of stage, and of the least green after it
        lights    by signal id, the state shown by each signal in a box, controlled or not
    """

    roads: Roads
    time: float  # seconds since the first decision
    interval: float  # seconds between decisions
    green: np.ndarray  # int [n]: the green that is shown or on its way
    green_age: np.ndarray  # [n] seconds; negative while it is on its way
    previous_green: np.ndarray  # int [n]: the one before the last switch
    switched: np.ndarray  # bool [n]: whether the last decision began a switch
    fields: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        try:
            return self.fields[name]
        except KeyError:
            raise UserError(f"The snapshot has no {name!r}: add it to `needs` of the class that reads it") from None

    def weights(self) -> np.ndarray | None:
        """Per vehicle, what `env.priority` gives its class. None if that key is not set."""
        return self.fields.get("weight")

    def weighted(self, values: np.ndarray) -> np.ndarray:
        """Values per vehicle, times `weights`."""
        return values * self.fields["weight"] if "weight" in self.fields else values

    def weighted_pending(self) -> np.ndarray:
        """As "pending", which it needs, with each vehicle and walker weighted by `env.priority`."""
        return self["pending"] + self.fields["pending_extra"] if "pending_extra" in self.fields else self["pending"]

    def halted(self) -> np.ndarray:
        """bool, per vehicle. Needs "Speed"."""
        return self["Speed"] < HALTING

    def speed_deficit(self) -> np.ndarray:
        """Per vehicle, max(0, 1 - speed / allowed speed). Needs "Speed" and "AllowedSpeed"."""
        return np.maximum(1 - self["Speed"] / self["AllowedSpeed"], 0)

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """As `roads.cells`, for the vehicles. Needs "Position"."""
        if "cells" not in self.fields:
            self.fields["cells"] = self.roads.cells(self["Position"])
        return self.fields["cells"]

    def blocking(self) -> np.ndarray:
        """[n, most movements] vehicles that stand in the way in a junction. Needs "Speed", "lane" and "movement".

        Each counts for the movement that let it in, and for the one whose queue it is in.
        """
        if "blocking" not in self.fields:
            roads, lane = self.roads, self["lane"]
            stuck = (roads.must_stay_clear[lane] & (self["Speed"] < _CRAWLING)).nonzero()[0]
            if len(stuck):
                stuck = np.concatenate([roads.movement_inside[lane[stuck]], self["movement"][stuck]])
            self.fields["blocking"] = roads.per_movement(stuck)
        return self.fields["blocking"]

    def queues(self) -> np.ndarray:
        """[n, most movements] halted on the approach or not yet let in. Needs "Speed", "movement" and "pending"."""
        return self.roads.per_movement(self["movement"], self["Speed"] < HALTING) + self["pending"]
