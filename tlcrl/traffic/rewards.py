"""Rewards: functions from a snapshot to named terms. A signal's reward is the sum of its terms.

A term is [n], or [n, most movements] where it can be told by movement, which `network=movement` learns faster from.
"""

from dataclasses import replace
from typing import ClassVar, Literal, Protocol, Self

import numpy as np

from tlcrl.config.schema import NonNegative, checked
from tlcrl.traffic.snapshot import Snapshot

_EMERGENCY = -4.5 + 1e-9  # m/s²; braking at exactly 4.5 counts, whatever the rounding


class Reward(Protocol):
    """May also set `scope = "box"`, if it counts no vehicle outside the boxes.

    It may have `own()`, which gives a reward for `agent.own_reward`: the part of this one that a signal can change.
    """

    @property
    def needs(self) -> tuple[str, ...]: ...

    def terms(self, snapshot: Snapshot) -> dict[str, np.ndarray]: ...


@checked
class VanDerPol:
    """Penalties for a switch, and for each vehicle's emergency stop, delay and waiting."""

    switch: NonNegative
    emergency: NonNegative
    delay: NonNegative
    wait: NonNegative
    vehicles: Literal["box", "all", "approaching", "own"]

    @property
    def needs(self) -> tuple[str, ...]:
        where = {"box": ("Position",), "all": (), "approaching": ("movement",), "own": ("Position", "movement")}
        return ("Speed", "AllowedSpeed", "Acceleration", "WaitingTime", *where[self.vehicles])

    @property
    def scope(self) -> str:
        return "box" if self.vehicles == "own" else self.vehicles

    def own(self) -> Self:
        """Without the vehicles in the box that do not approach the signal, such as the queues at its neighbours."""
        return replace(self, vehicles="own") if self.vehicles == "box" else self

    def terms(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        roads = snapshot.roads
        waiting = np.minimum(np.ceil(snapshot["WaitingTime"]), 2)  # halves: one for the first second, then two
        penalties = np.array([snapshot["Acceleration"] <= _EMERGENCY, snapshot.speed_deficit(), waiting])
        penalties = snapshot.weighted(penalties)
        if self.vehicles == "approaching":
            totals = np.array([roads.per_movement(snapshot["movement"], row).sum(axis=1) for row in penalties])
        elif self.vehicles == "box":
            totals = penalties @ snapshot.cells()[0].T
        elif self.vehicles == "own":
            approaches = snapshot["movement"] // roads.most_movements == np.arange(len(roads.signals))[:, None]
            totals = penalties @ (snapshot.cells()[0] & approaches).T
        else:
            totals = penalties @ np.ones((len(waiting), len(roads.signals)))
        return {
            "switch": snapshot.switched * -self.switch,
            "emergency": totals[0] * -self.emergency,
            "delay": totals[1] * -self.delay,
            "wait": totals[2] * (-self.wait / 2),
        }


@checked
class Delay:
    """Minus the seconds lost since the last decision at and around the signal, and by those who wait to enter.

    A vehicle that stands in a junction counts `blocking` times more. That is how gridlocks begin, and their cost comes
    too late for a discounted return to show.
    """

    blocking: NonNegative
    needs: ClassVar = ("charged", "lost", "pending", "Speed", "lane", "movement")

    def terms(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        return {
            "delay": -snapshot.roads.per_movement(snapshot["charged"], snapshot.weighted(snapshot["lost"])),
            "entry": snapshot.weighted_pending() * -snapshot.interval,
            "blocking": snapshot.blocking() * (-self.blocking * snapshot.interval),
        }


@checked
class Wait:
    """Minus the vehicles that stand at the signal or wait to enter, times the seconds between decisions."""

    needs: ClassVar = ("Speed", "movement", "pending")

    def terms(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        halted = snapshot.roads.per_movement(snapshot["movement"], snapshot.weighted(snapshot.halted()))
        return {"wait": (halted + snapshot.weighted_pending()) * -snapshot.interval}


@checked
class Pressure:
    """Minus the absolute difference between the vehicles that approach the signal and those on its exits."""

    needs: ClassVar = ("movement", "lane")

    def terms(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        roads = snapshot.roads
        leaving = roads.per_lane(snapshot["lane"])[roads.outgoing_lanes].sum(axis=1)
        return {"pressure": -np.abs(roads.per_movement(snapshot["movement"]).sum(axis=1) - leaving).astype(float)}


@checked
class Throughput:
    """The vehicles that have passed the stop lines since the last decision."""

    needs: ClassVar = ("passed",)

    def terms(self, snapshot: Snapshot) -> dict[str, np.ndarray]:
        return {"throughput": snapshot["passed"].astype(float)}
