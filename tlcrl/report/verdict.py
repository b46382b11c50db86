"""Says in plain words how each controller did against the plan, who loses, and when it fails."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tlcrl.report.comparison import PLAN, Comparison, Contender
from tlcrl.report.tables import Tables
from tlcrl.report.wording import class_name, counted, is_number, listed, number, percent, signed

NOTICEABLE = 1.0  # seconds; a group that loses less is not said to lose


@dataclass(frozen=True)
class Verdict:
    controller: str
    outcome: str  # better, worse or unclear
    headline: str
    size: str
    losers: list[str]
    failures: list[str]

    def __str__(self) -> str:
        return " ".join([self.headline, self.size, *self.losers, *self.failures])


def outcome(row: Mapping[str, Any]) -> str:
    """Unclear if the interval holds zero. One seed has no interval, and goes by the sign."""
    if not is_number(change := row["change"]) or abs(change) <= (row["margin"] if is_number(row["margin"]) else 0):
        return "unclear"
    return "better" if change < 0 else "worse"


def _cautious(row: Mapping[str, Any], seeds: int) -> str:
    """One very bad episode widens the interval past zero, which should not excuse a controller that always loses."""
    return "worse" if row["seeds_worse"] == seeds else outcome(row)


def verdicts(comparison: Comparison, tables: Tables) -> list[Verdict]:
    """Those of the user's runs first, and then from the least delay to the most."""
    delays = tables.controllers.set_index("controller")["delay"]
    ranked = sorted(comparison.contenders[1:], key=lambda each: (not each.trial.run, delays[each.name]))
    return [_verdict(contender, tables, len(comparison.seeds)) for contender in ranked]


def _verdict(contender: Contender, tables: Tables, seeds: int) -> Verdict:
    def own(table: pd.DataFrame, name: str = contender.name) -> list[Any]:
        return table[table["controller"] == name].to_dict("records")

    (row,), (plan,) = own(tables.controllers), own(tables.controllers, PLAN)
    result = _cautious(row, seeds)
    relation = "not clearly better or worse" if result == "unclear" else result
    caveat = ", on one seed" if seeds == 1 else f" on all {seeds} seeds" if result != outcome(row) else ""
    headline = f"{contender.label} is {relation} than the plan{caveat}."
    losers = [*_losing_classes(own(tables.classes)), *_losing_approaches(own(tables.approaches))]
    failures = [*_stress(own(tables.stress), seeds), *_safety(row, plan, own(tables.safety))]
    losers = losers or [f"No class of road user and no approach loses as much as {NOTICEABLE:g} s."]
    return Verdict(
        contender.name, result, headline, _size(row, seeds), [*losers, *_priority(own(tables.priority))], failures
    )


def _size(row: Mapping[str, Any], seeds: int) -> str:
    change, margin = row["change"], row["margin"]
    size = (
        f"A vehicle loses {number(row['delay'])} s instead of {number(row['plan_delay'])} s: "
        f"{signed(change)} s, or {percent(row['change_share'], '+')}"
    )
    if seeds == 1:
        return f"{size}. An interval needs at least two seeds."
    interval = f"95% interval {signed(change - margin)} to {signed(change + margin)} s, paired over {seeds} seeds"
    return f"{size} ({interval}). In its worst episode a vehicle loses {number(row['worst_episode'])} s."


def _losing_classes(rows: list[Any]) -> Iterator[str]:
    losing = sorted((row for row in rows if row["change"] >= NOTICEABLE), key=lambda row: -row["change"] * row["count"])
    for words, is_clear in (
        ("Delay rises for {}.", True),
        ("Delay is higher for {}, though that could be chance.", False),
    ):
        if classes := [
            f"{class_name(row['class'])} (from {number(row['plan_delay'])} to {number(row['delay'])} s)"
            for row in losing
            if (outcome(row) == "worse") == is_clear
        ]:
            yield words.format(listed(classes))


def _losing_approaches(rows: list[Any]) -> Iterator[str]:
    if losing := [row for row in rows if row["change"] >= NOTICEABLE]:
        worst = max(losing, key=lambda row: row["change"] * row["vehicles"])
        clear = sum(outcome(row) == "worse" for row in losing)
        doubt = f" (on {len(losing) - clear} that could be chance)" if clear < len(losing) else ""
        yield (
            f"Delay rises on {len(losing)} of {counted(len(rows), 'approach')}{doubt}. The most time is added at "
            f"signal {worst['signal']}, {worst['approach']}: {number(worst['delay'])} s a vehicle instead of "
            f"{number(worst['plan_delay'])} s."
        )


def _priority(rows: list[Any]) -> Iterator[str]:
    if changes := [f"{class_name(row['class'])} by {signed(row['change'])} s" for row in rows if row["change"]]:
        yield f"Priority changes the delay of {listed(changes)}."


def _stress(rows: list[Any], seeds: int) -> Iterator[str]:
    strained = [row for row in rows if row["kind"] != "base" and is_number(row["change"])]
    by_outcome = {
        result: [
            f"{row['condition']} ({percent(row['change_share'], '+')})"
            for row in strained
            if _cautious(row, seeds) == result
        ]
        for result in ("worse", "unclear")
    }
    if by_outcome["worse"]:
        yield f"It is worse than the plan with {listed(by_outcome['worse'])}."
    if by_outcome["unclear"]:
        yield f"It is not clearly better with {listed(by_outcome['unclear'])}."
    if strained and not any(by_outcome.values()):
        yield f"It stays better than the plan in all {counted(len(strained), 'stress test')}."
    if locked := [row["condition"] for row in strained if row["locks"]]:
        yield f"Traffic locks with {listed(locked)}."


def _safety(row: Mapping[str, Any], plan: Mapping[str, Any], signals: list[Any]) -> Iterator[str]:
    if row["locks"]:
        yield f"The scenario as given has {counted(row['locks'], 'gridlock')}, and under the plan {plan['locks']:.0f}."
    if row["collisions"] > plan["collisions"]:
        yield (
            f"SUMO counts {number(row['collisions'])} collisions an episode, "
            f"and under the plan {number(plan['collisions'])}."
        )
    if short := sum(signal["short_intergreens"] for signal in signals):
        yield f"It shows {counted(short, 'intergreen')} shorter than required."
    if long := sum(signal["over_max_red"] for signal in signals):
        yield f"At {counted(long, 'red light')} someone waits longer than the maximum red."
