"""The report's figures as tidy tables. Each is a mean over the seeds, unless its name says least, longest or max."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from tlcrl.analysis.statistics import half_width
from tlcrl.report.comparison import PLAN, Comparison
from tlcrl.report.conditions import BASE, NO_PRIORITY

# The Highway Capacity Manual's limits for signalised junctions, in seconds of delay per vehicle.
SERVICE_LIMITS = {"A": 10, "B": 20, "C": 35, "D": 55, "E": 80, "F": np.inf}
_OVERALL = (
    *(
        "delay",
        "person_delay",
        "delay_p95",
        "delay_max",
        "waiting_time",
        "wait_p95",
        "wait_max",
        "stops",
        "walker_wait",
    ),
    *("fuel_kg", "co2_kg", "co2_g_per_km", "vehicles", "throughput", "never_entered"),
    *("collisions", "emergency_stops", "teleports", "locks"),
)
_TOTALS = ("locks", "intergreens", "short_intergreens", "over_max_red")
_LOCK_COLUMNS = ("controller", "condition", "seed", "time", "junction", "x", "y", "vehicles")


@dataclass(frozen=True)
class Tables:
    """`change` is in seconds of delay against the plan, and `margin` is half of its paired 95% interval."""

    controllers: pd.DataFrame
    classes: pd.DataFrame
    priority: pd.DataFrame
    junctions: pd.DataFrame
    approaches: pd.DataFrame
    balance: pd.DataFrame
    greens: pd.DataFrame
    safety: pd.DataFrame
    locks: pd.DataFrame
    stress: pd.DataFrame
    episodes: pd.DataFrame

    def named(self) -> dict[str, pd.DataFrame]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def tabulate(comparison: Comparison) -> Tables:
    episodes = pd.DataFrame(
        {**_key(each), "kind": each.condition.kind, "scale": each.condition.scale, **each.measures}
        for each in comparison.episodes
    ).drop(columns=["return", "reward_none"])
    base = episodes[episodes["kind"] == "base"]
    signals = _rows(comparison, "signals").merge(
        base[["controller", "seed", "vehicles"]], on=["controller", "seed"], suffixes=("", "_in_all")
    )
    signals["adds"] = signals["seconds_lost"] / signals["vehicles_in_all"]
    safety = [name for name in comparison.episodes[0].signals[0] if name not in ("signal", "vehicles", "seconds_lost")]
    return Tables(
        controllers=_against_plan(base.assign(worst_episode=base["delay"]), [], ["worst_episode", *_OVERALL]),
        classes=_classes(_rows(comparison, "classes")),
        priority=_priority(comparison),
        junctions=_with_service(signals, ["signal"], ["vehicles", "adds", "switches_per_hour"]),
        approaches=_approaches(comparison),
        balance=_balance(base, signals),
        greens=_over_seeds(_rows(comparison, "movements"), ["signal", "link", "movement"], ["green_share"]),
        safety=_over_seeds(signals, ["signal"], [name for name in safety if name != "switches_per_hour"]),
        locks=_locks(comparison),
        stress=_stress(episodes, len(comparison.seeds)),
        episodes=episodes,
    )


def _key(episode: Any) -> dict[str, Any]:
    return {"controller": episode.controller, "condition": episode.condition.name, "seed": episode.seed}


def _rows(comparison: Comparison, part: str, condition: Any = BASE) -> pd.DataFrame:
    episodes = (each for each in comparison.episodes if each.condition == condition)
    return pd.DataFrame({**_key(each), **row} for each in episodes for row in getattr(each, part))


def how_combined(measure: str) -> str:
    if measure.endswith("_max") or measure.startswith(("longest", "worst")):
        return "max"
    return "min" if measure.startswith("shortest") else "sum" if measure in _TOTALS else "mean"


def _over_seeds(rows: pd.DataFrame, keys: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
    groups = rows.groupby(["controller", *keys], sort=False)
    return groups.agg({measure: how_combined(measure) for measure in measures}).reset_index()


def _paired(rows: pd.DataFrame, reference: pd.DataFrame, match: Sequence[str], keys: Sequence[str]) -> pd.DataFrame:
    """The change in delay from the row of `reference` with the same seed and `match`, by controller and `keys`."""
    pairs = rows.merge(reference[[*match, "seed", "delay"]], on=[*match, "seed"], suffixes=("", "_before"))
    pairs = pairs.assign(change=pairs["delay"] - pairs["delay_before"]).dropna(subset="change")
    changes = pairs.groupby(["controller", *keys], sort=False).agg(
        before=("delay_before", "mean"),
        change=("change", "mean"),
        seeds_worse=("change", lambda sample: int((sample > 0).sum())),
        margin=("change", lambda sample: float(half_width(sample.to_numpy()))),
    )
    return changes.assign(change_share=changes["change"] / changes["before"].replace(0, np.nan)).reset_index()


def _against_plan(rows: pd.DataFrame, keys: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
    is_plan = rows["controller"] == PLAN
    changes = _paired(rows[~is_plan], rows[is_plan], keys, keys).rename(columns={"before": "plan_delay"})
    means = _over_seeds(rows, keys, ["delay", *(measure for measure in measures if measure != "delay")])
    return means.merge(changes, how="left", on=["controller", *keys])


def _classes(rows: pd.DataFrame) -> pd.DataFrame:
    return _against_plan(rows, ["class"], list(rows.loc[:, "count":]))


def _priority(comparison: Comparison) -> pd.DataFrame:
    """Each class's delay with priority, against the same controller's without."""
    without = _rows(comparison, "classes", NO_PRIORITY)
    if without.empty:
        return pd.DataFrame(
            columns=["controller", "class", "without_priority", "change", "seeds_worse", "margin", "change_share"]
        )
    changes = _paired(_rows(comparison, "classes"), without, ["controller", "class"], ["class"])
    return changes.rename(columns={"before": "without_priority"})


def _with_service(rows: pd.DataFrame, keys: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
    table = _against_plan(rows.assign(delay=rows["seconds_lost"] / rows["vehicles"].replace(0, np.nan)), keys, measures)
    levels = pd.cut(table["delay"], [-np.inf, *SERVICE_LIMITS.values()], labels=list(SERVICE_LIMITS))
    table.insert(len(keys) + 2, "level_of_service", levels.astype(object))
    return table


def _approaches(comparison: Comparison) -> pd.DataFrame:
    facts = pd.DataFrame(
        {"signal": each.signal, "edge": each.edge, "approach": each.name, "room": each.room}
        for each in comparison.approaches
    )
    rows = _rows(comparison, "approaches").merge(facts)
    measures = ["vehicles", "seconds_lost", "queue_p95", "queue_max", "room", "full_share"]
    return _with_service(rows, ["signal", "edge", "approach"], measures)


def _balance(base: pd.DataFrame, signals: pd.DataFrame) -> pd.DataFrame:
    """Where the mean delay arises, in seconds per vehicle of the whole scenario."""
    at_signals = signals.groupby(["controller", "seed"])["adds"].sum().rename("at_signals")
    rows = base.join(at_signals, on=["controller", "seed"])
    rows["never_entered"] = rows["seconds_never_entered"] / rows["vehicles"]
    rows["elsewhere"] = rows["delay"] - rows["at_signals"] - rows["never_entered"]
    return _over_seeds(rows, [], ["delay", "at_signals", "elsewhere", "never_entered"])


def _locks(comparison: Comparison) -> pd.DataFrame:
    rows = (
        {**_key(episode), **lock, "x": lock["position"][0], "y": lock["position"][1]}
        for episode in comparison.episodes
        for lock in episode.locks
    )
    return pd.DataFrame(rows, columns=_LOCK_COLUMNS)


def _stress(episodes: pd.DataFrame, seeds: int) -> pd.DataFrame:
    """The plan has no sensors, so its usual episodes are the ones to compare dead sensors with."""
    rows = episodes[episodes["kind"] != "no_priority"]
    plan = rows[(rows["controller"] == PLAN) & (rows["kind"] == "base")]
    dead = rows.loc[rows["kind"] == "sensors", "condition"].unique()
    rows = pd.concat([rows, *(plan.assign(kind="sensors", condition=name) for name in dead)], ignore_index=True)
    rows = rows[rows.groupby(["controller", "condition"])["seed"].transform("size") == seeds]
    measures = ["worst_episode", "collisions", "locks"]
    return _against_plan(rows.assign(worst_episode=rows["delay"]), ["condition", "kind", "scale"], measures)
