"""The conditions under which controllers are played: the scenario as it is, and each way of straining it."""

import contextlib
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from tlcrl.config.settings import Settings
from tlcrl.report.site import Approach
from tlcrl.runs.trial import altered
from tlcrl.traffic.scenarios.base import Layout
from tlcrl.traffic.sensing.perfect import Perfect

Kind = Literal["base", "no_priority", "demand", "closure", "sensors"]
DEMANDS = (0.8, 1.2, 1.4)
FAILURE = 0.25  # the share of approaches whose sensors are dead
_WITHOUT_SPARE_LANE = 120.0  # seconds for which a road's only lane is closed
_BEFORE_THE_END = 40.0  # metres of the closed lane that stay open, so that others can turn from it
# By quota, as drawing lots would change which vehicles get the scenario's own devices.
_EMISSIONS = {
    "--device.emissions.probability": "1",
    "--device.emissions.deterministic": "true",
    "--emissions.volumetric-fuel": "false",
}


@dataclass(frozen=True)
class Closure:
    """A car breaks down and blocks a lane. To close it outright would cut the routes that can only turn from it."""

    lane: str
    start: float  # simulation seconds
    end: float

    @classmethod
    def on(cls, approach: Approach, begin: float, seconds: float) -> Closure:
        """In the middle third of an episode."""
        assert approach.closable, "no lane of this approach is long enough"
        length = seconds / 3 if approach.has_spare_lane else min(seconds / 3, _WITHOUT_SPARE_LANE)
        return cls(approach.closable, begin + seconds / 3, begin + seconds / 3 + length)

    def attempt(self, api: Any) -> bool:
        """Tells a car that can still stop there to do so. False if there is none just now."""
        vehicle, length = api.vehicle, api.lane.getLength(self.lane)
        place, (edge, _, index) = max(length - _BEFORE_THE_END, length * 0.6), self.lane.rpartition("_")
        for name in reversed(api.lane.getLastStepVehicleIDs(self.lane)):
            speed = vehicle.getSpeed(name)
            stopping_distance = speed + speed**2 / (2 * vehicle.getDecel(name))
            is_car = vehicle.getVehicleClass(name) != "bicycle" and not vehicle.getStops(name)
            if is_car and vehicle.getLanePosition(name) + stopping_distance < place:
                with contextlib.suppress(Exception):  # its trip ends sooner; libsumo and TraCI have separate classes
                    vehicle.setStop(name, edge, place, int(index), duration=0, until=self.end)
                    return True
        return False


@dataclass(frozen=True)
class Condition:
    name: str
    kind: Kind
    scale: float = 1.0
    closure: Closure | None = None

    @property
    def order(self) -> tuple[int, float]:
        return get_args(Kind).index(self.kind), self.scale

    def concerns(self, settings: Settings) -> bool:
        """The plan knows of neither sensors nor priority."""
        is_plan = settings.config["agent"]["_target_"] == "builtin:agent.plan"
        if self.kind == "no_priority":
            return bool(getattr(settings.env, "priority", None)) and not hasattr(settings.agent, "programs")
        return self.kind != "sensors" or not is_plan

    def applied_to(self, settings: Settings) -> Settings:
        scenario = altered(settings.env, priority=None) if self.kind == "no_priority" else settings.env
        options = _EMISSIONS if self.kind == "base" else {}
        sensors = (
            replace(settings.sensors or Perfect(), failure=FAILURE) if self.kind == "sensors" else settings.sensors
        )
        return replace(settings, env=_WithOptions(scenario, self.scale, options), reward=_NoReward(), sensors=sensors)


BASE = Condition("as given", "base")
NO_PRIORITY = Condition("without priority", "no_priority")
FAILING_SENSORS = Condition(f"{FAILURE:.0%} of sensors dead", "sensors")
MORE_AND_LESS = tuple(Condition(f"{scale:g} times the demand", "demand", scale) for scale in DEMANDS)


class _WithOptions:
    """Any scenario, with more of SUMO's options and its demand multiplied."""

    def __init__(self, scenario: Any, scale: float, options: dict[str, str]) -> None:
        self._scenario, self._scale, self._options = scenario, scale, options

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scenario, name)

    def networks(self) -> tuple[_WithOptions]:
        return (self,)

    def layout(self) -> Layout:
        layout = self._scenario.layout()
        options = dict(zip(layout.options[::2], layout.options[1::2], strict=True)) | self._options
        if self._scale != 1:
            options["--scale"] = f"{float(options.get('--scale', 1)) * self._scale:.12g}"
        return replace(layout, options=tuple(word for pair in options.items() for word in pair))


class _NoReward:
    """Nothing learns here, so SUMO need not be read for a reward."""

    needs: ClassVar = ()
    scope: ClassVar = "box"

    def terms(self, snapshot: Any) -> dict[str, np.ndarray]:
        return {"none": np.zeros(len(snapshot.green))}
