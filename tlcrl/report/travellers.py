"""Who lost how much, by vehicle class and on foot, from SUMO's trip output."""

import xml.etree.ElementTree as ET
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

WALKERS = "pedestrian"  # SUMO's class for them
# People in a vehicle of each class, where `occupancy=` does not say. Any other class carries one.
OCCUPANCY = {"passenger": 1.3, "taxi": 1.5, "bus": 25, "coach": 30, "tram": 60, "rail_urban": 150}
_COLUMNS = ("id", "class", "delay", "kept_out", "wait", "stops", "km", "fuel_kg", "co2_kg", "has_entered")
_MILLIGRAMS = 1e6  # in a kilogram


def read_classes(api: Any) -> dict[str, str]:
    """By vehicle type."""
    return {name: api.vehicletype.getVehicleClass(name) for name in api.vehicletype.getIDList()}


def read_trips(tripinfo: Path, classes: Mapping[str, str], pending: Collection[str], tick: float) -> pd.DataFrame:
    """A row for each vehicle that an episode's `delay` counts, and for each person who walked."""
    return pd.DataFrame(_trips(tripinfo, classes, pending, tick), columns=_COLUMNS)


def _trips(tripinfo: Path, classes: Mapping[str, str], pending: Collection[str], tick: float) -> Iterator[tuple]:
    for _, element in ET.iterparse(tripinfo):
        trip = element.attrib
        if element.tag == "tripinfo":
            late, has_entered = float(trip["departDelay"]), not trip["depart"].startswith("-")
            if has_entered or late <= tick or trip["id"] in pending:
                emitted = next((each.attrib for each in element.iter("emissions")), {})
                yield (
                    *(trip["id"], _class_of(trip["vType"], classes), float(trip["timeLoss"]) + late, late),
                    *(float(trip["waitingTime"]), int(trip["waitingCount"]), max(float(trip["routeLength"]), 0) / 1000),
                    *(float(emitted.get(name, 0)) / _MILLIGRAMS for name in ("fuel_abs", "CO2_abs")),
                    has_entered,
                )
            element.clear()
        elif element.tag == "personinfo":
            if walks := [walk.attrib for walk in element.iter("walk") if not walk.attrib["depart"].startswith("-")]:
                waits = [float(walk["waitingTime"]) for walk in walks]
                # SUMO gives a walk its time loss only when it is over, and the wait is part of that.
                lost = sum(max(float(walk["timeLoss"]), wait) for walk, wait in zip(walks, waits, strict=True))
                yield trip["id"], WALKERS, lost, 0.0, sum(waits), None, None, None, None, True
            element.clear()


def _class_of(vehicle_type: str, classes: Mapping[str, str]) -> str:
    """A vehicle whose type was changed on the way has one of its own, named type@vehicle."""
    return classes.get(vehicle_type) or classes.get(vehicle_type.rpartition("@")[0], "unknown")


def by_class(trips: pd.DataFrame) -> list[dict[str, Any]]:
    return [{"class": name, "count": len(own), **_measures(own)} for name, own in trips.groupby("class")]


def overall(trips: pd.DataFrame, occupancy: Mapping[str, float]) -> dict[str, float]:
    """What an episode's own measures lack."""
    vehicles, walkers = trips[trips["class"] != WALKERS], trips[trips["class"] == WALKERS]
    people = trips["class"].map(lambda name: occupancy.get(name, 1.0)).astype(float)
    measures = _measures(vehicles)
    km = vehicles["km"].sum()
    return {
        **{name: measures[name] for name in ("stops", "wait_p95", "wait_max", "fuel_kg", "co2_kg")},
        "co2_g_per_km": 1000 * measures["co2_kg"] / km if km else float("nan"),
        "person_delay": (trips["delay"] * people).sum() / people.sum() if people.sum() else float("nan"),
        "walker_wait": walkers["wait"].mean(),
        "never_entered": float((~vehicles["has_entered"].astype(bool)).sum()),
        "seconds_lost": vehicles["delay"].sum(),
        "seconds_never_entered": vehicles["delay"].mask(vehicles["has_entered"].astype(bool)).sum(),
    }


def _measures(trips: pd.DataFrame) -> dict[str, float]:
    numbers = trips[["delay", "wait", "stops", "fuel_kg", "co2_kg"]].astype(float)
    return {
        "delay": numbers["delay"].mean(),
        "delay_p95": numbers["delay"].quantile(0.95),
        "wait": numbers["wait"].mean(),
        "wait_p95": numbers["wait"].quantile(0.95),
        "wait_max": numbers["wait"].max(),
        "stops": numbers["stops"].mean(),
        **{name: numbers[name].sum(min_count=1) for name in ("fuel_kg", "co2_kg")},
    }
