"""What all sensors share, and those that see everything."""

from collections.abc import Callable, Collection
from typing import Any, ClassVar

import numpy as np

from tlcrl.config.schema import Share, checked
from tlcrl.traffic.sensing.lanes import Lanes
from tlcrl.traffic.snapshot import Snapshot

Fields = dict[str, Any]
Sense = Callable[[Snapshot], Fields]
# Fields without a row for each vehicle. A controller knows the first two whatever its sensors are.
_KNOWN = ("lights", "switching")
_BY_MOVEMENT = ("pending", "pending_extra", "passed", "flow")
_WORKED_OUT = ("cells", "blocking")


@checked
class Perfect:
    """`failure` is the share of approaches whose sensors report nothing, drawn for each episode."""

    failure: Share = 0.0
    needs: ClassVar[tuple[str, ...]] = ()

    def check(self, wanted: Collection[str]) -> None:
        """Raise UserError if these sensors cannot give one of the fields that the controller reads."""

    def start(self, lanes: Lanes, rng: np.random.Generator) -> Sense:
        """For one episode. The result is given every true snapshot in turn, and gives the fields that are sensed."""
        return lambda truth: {name: value for name, value in truth.fields.items() if name not in _WORKED_OUT}


def only(fields: Fields, rows: np.ndarray) -> Fields:
    """With just these vehicles."""
    kept = {name: value for name, value in fields.items() if name not in _WORKED_OUT}
    return {name: value if name in (*_KNOWN, *_BY_MOVEMENT) else value[rows] for name, value in kept.items()}


def without_counts(fields: Fields, names: Collection[str], blind: np.ndarray) -> Fields:
    """With these fields at zero for the movements marked in `blind`."""
    return fields | {name: np.where(blind, 0, fields[name]) for name in names if name in fields}


def on_the_road(fields: Fields, lanes: Lanes) -> Fields:
    """No sensor reaches vehicles that wait outside the network. Walkers have a button to press."""
    return without_counts(fields, ("pending", "pending_extra"), ~lanes.for_walkers)


def without_routes(fields: Fields, truth: Snapshot) -> Fields:
    """Where a vehicle goes after the next stop line is not to be seen."""
    unknown = {"following": truth.roads.nowhere, "following_distance": truth.roads.sight}
    return fields | {name: np.full_like(fields[name], value) for name, value in unknown.items() if name in fields}
