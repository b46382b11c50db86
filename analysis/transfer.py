"""What Q-value reuse gains over the same learner without it, against environment steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tlcrl.analysis import statistics
from tlcrl.analysis.grouping import Pool, Scene, kind_for, pool_notes
from tlcrl.analysis.labels import gather
from tlcrl.analysis.records import Trace
from tlcrl.analysis.scores import full_label
from tlcrl.analysis.spec import Spec, matches
from tlcrl.analysis.tables import Table, with_margin

_TIMES = {"time_to_threshold": statistics.first_reaching, "time_to_stay": statistics.first_staying}


def transfer(scene: Scene, pools: list[Pool], spec: Spec) -> Table | None:
    targets = [pool for pool in pools if pool.runs[0].record["source"]]
    rows, notes = [], pool_notes(pools)
    for target in targets:
        baseline = _baseline(target, pools, spec)
        if baseline is None:
            notes.append(f"{full_label(target, spec)}: no run has the same settings without a source.")
        for metric in spec.metric:
            kind = kind_for(scene.runs, metric, spec.rows)
            reused = target.traces(kind, metric, "env_step")
            scratch = baseline.traces(kind, metric, "env_step") if baseline else []
            if not reused or not spec.direction(metric):
                continue
            about = {"scenario": scene.title, "metric": metric, "rows": kind, "label": full_label(target, spec)}
            about["baseline"] = full_label(baseline, spec) if baseline else ""
            for counted in (False, True):
                costs = [run.source_cost * counted for run in target.runs]
                measures = _compare(reused, scratch, costs, spec.direction(metric), spec)
                rows += [about | {"source_cost": "with" if counted else "without"} | row for row in measures]
    if not rows:
        return None
    rows.sort(key=lambda row: (spec.metric.index(row["metric"]), row["source_cost"] == "with"))
    lines = gather(rows, lambda row: (row["metric"], row["label"], row["source_cost"]))
    return Table(pd.DataFrame(rows), pd.DataFrame(map(_in_words, lines)), notes)


def _baseline(target: Pool, pools: list[Pool], spec: Spec) -> Pool | None:
    def learning(pool: Pool) -> dict[str, Any]:
        return {
            key: value
            for key, value in pool.settings.items()
            if not key.startswith(("source.", "eval.", "policy_every"))
        }

    candidates = [
        pool
        for pool in pools
        if not pool.runs[0].record["source"]
        and (matches(pool.runs[0], spec.baseline) if spec.baseline else learning(pool) == learning(target))
    ]
    return max(candidates, key=lambda pool: (len(pool.runs), pool.runs[0].progress("env_step")), default=None)


def _compare(
    reused: list[Trace], scratch: list[Trace], costs: list[int], sign: int, spec: Spec
) -> Iterator[dict[str, Any]]:
    """Shift each target by its cost, and compare with the baseline over the steps that all runs cover."""
    shifted = [(x + cost, y) for (x, y), cost in zip(reused, costs, strict=True)]
    start, end = max(costs), min(x[-1] for x, _ in shifted + scratch)
    threshold = spec.threshold
    if threshold is None:
        reference = scratch or reused
        first = np.mean([y[0] for _, y in reference])
        threshold = statistics.most_of_the_way(first, statistics.final_scores(reference, spec.last).mean())

    for name, reaching in _TIMES.items():
        sides = []
        for traces in (shifted, scratch):
            times = np.array(
                [reaching(x, sign * statistics.moving_average(x, y, spec.smooth), sign * threshold) for x, y in traces]
            )
            missed = np.isnan(times)
            # A seed that never gets there counts with its whole length, which makes the mean a lower bound.
            bounded = np.where(missed, [x[-1] for x, _ in traces], times)
            sides.append((times if missed.all() else bounded, int(missed.sum())))
        (own, missed_own), (other, missed_other) = sides
        yield _row(name, own, other) | {"threshold": threshold, "missed": missed_own, "baseline_missed": missed_other}

    def each(traces: list[Trace], measure: Any) -> np.ndarray:
        return np.array([measure(x, y) if start < end else np.nan for x, y in traces])

    def late(x: np.ndarray, y: np.ndarray) -> float:
        reached = x <= max(end, x[0])
        return statistics.final_scores([(x[reached], y[reached])], spec.last)[0]

    def total(x: np.ndarray, y: np.ndarray) -> float:
        return statistics.area(x, y, start, end)

    at_start = each(scratch, lambda x, y: np.interp(np.mean(costs), x, y))
    yield _row("jumpstart", np.array([y[0] for _, y in shifted]), at_start)
    yield _row("asymptotic_performance", each(shifted, late), each(scratch, late))
    yield _row("total_reward", each(shifted, total), each(scratch, total)) | {"from_step": start, "to_step": end}


def _row(measure: str, own: np.ndarray, other: np.ndarray) -> dict[str, Any]:
    baseline = other.mean() if len(other) else np.nan
    return {
        "measure": measure,
        "value": own.mean(),
        "baseline_value": baseline,
        "difference": own.mean() - baseline,
        "difference_ci95": statistics.difference_half_width(own, other),
        "seeds": len(own),
        "baseline_seeds": len(other),
    }


def _in_words(rows: list[dict[str, Any]]) -> dict[str, str]:
    """Each measure as its difference from the baseline."""
    words = {"Target": rows[0]["label"], "Metric": rows[0]["metric"], "Source cost": rows[0]["source_cost"]}
    for row in rows:
        missed = f" ({row['missed']} of {row['seeds']} never)" if row.get("missed") else ""
        heading = "Jumpstart" if row["measure"] == "jumpstart" else "Δ " + row["measure"].replace("_", " ")
        words[heading] = with_margin(row["difference"], row["difference_ci95"]) + missed
    return words
