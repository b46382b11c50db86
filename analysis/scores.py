"""The table that compares settings: how well they end, how fast they learn and how steadily."""

from typing import Any

import numpy as np
import pandas as pd

from tlcrl.analysis import statistics
from tlcrl.analysis.grouping import Pool, Scene, comparable_traces, demand_notes, kind_for, panel_of, pool_notes
from tlcrl.analysis.levelling import axis_for
from tlcrl.analysis.records import Trace
from tlcrl.analysis.spec import Spec, matches
from tlcrl.analysis.tables import Table, rounded, whole, with_margin
from tlcrl.errors import UserError

_UNITS = {"episode": "episodes", "env_step": "steps", "updates": "updates"}


def scores(scene: Scene, pools: list[Pool], spec: Spec) -> Table | None:
    rows, remarks = [], []
    for metric in spec.metric:
        axis, kind = axis_for(scene.runs, spec.x), kind_for(scene.runs, metric, spec.rows)
        traces, levelled = comparable_traces(pools, kind, metric, axis)
        rows += _rows(scene, traces, spec, metric, kind, axis)
        remarks += levelled
    if not rows:
        return None
    notes = list(dict.fromkeys(remarks)) + pool_notes(pools) + demand_notes(pools, {row["rows"] for row in rows})
    text = pd.DataFrame(_in_words(row, several_metrics=len(spec.metric) > 1) for row in rows)
    return Table(pd.DataFrame(rows), text.fillna("–"), notes)


def full_label(pool: Pool, spec: Spec) -> str:
    """A table has no panels, so their keys go back into the label."""
    return ", ".join(part for part in (pool.label, panel_of(pool.runs[0], spec)) if part)


def _rows(
    scene: Scene, traces: dict[Pool, list[Trace]], spec: Spec, metric: str, kind: str, axis: str
) -> list[dict[str, Any]]:
    sign = spec.direction(metric)
    finals = {pool: statistics.final_scores(found, spec.last) for pool, found in traces.items()}
    averages = {pool: statistics.average_scores(found) for pool, found in traces.items()}
    chosen = [pool for pool in traces if spec.baseline and matches(pool.runs[0], spec.baseline)]
    learners = [pool for pool in traces if pool.learns]
    if spec.baseline and not chosen and "study" not in spec.where:  # a study may have been scaled down
        raise UserError(f"{spec.name}: no run on {scene.title} matches the baseline {spec.baseline}")
    non_learner = max(
        (pool for pool in traces if sign and not pool.learns), key=lambda pool: sign * finals[pool].mean(), default=None
    )
    baseline = next(iter(chosen or learners), non_learner)

    def chance(pool: Pool, other: Pool | None) -> float:
        if other is None or other is pool or not sign:
            return np.nan
        return statistics.probability_of_improvement(sign * finals[pool], sign * finals[other])

    def against_baseline(name: str, pool: Pool, samples: dict[Pool, np.ndarray]) -> dict[str, float]:
        own, other = samples[pool], np.array([np.nan]) if baseline is None or baseline is pool else samples[baseline]
        # One run of a rule without chance is a sample without spread.
        own, other = own.repeat(1 + pool.is_exact), other.repeat(1 + bool(baseline and baseline.is_exact))
        return {
            f"{name}_difference": own.mean() - other.mean(),
            f"{name}_difference_ci95": statistics.difference_half_width(own, other),
        }

    rows = []
    for pool, found in traces.items():
        final = finals[pool].mean()
        x, sample = statistics.align(found)
        mean = sample.mean(axis=0)
        threshold = statistics.most_of_the_way(mean[0], final)
        improved = pool.learns and sign * final > sign * mean[0]
        low, high = statistics.bootstrap_interval(finals[pool])
        rows.append(
            {
                "scenario": scene.title,
                "metric": metric,
                "rows": kind,
                "label": full_label(pool, spec),
                "seeds": len(found),
                "diverged": sum(bool(run.divergence) for run in pool.runs),
                "axis": axis,
                "trained_for": x[-1],
                "final": final,
                "final_ci95": float(statistics.half_width(finals[pool])),
                "iqm": float(statistics.interquartile_mean(finals[pool])),
                "iqm_low": low,
                "iqm_high": high,
                "average": averages[pool].mean(),
                "average_ci95": float(statistics.half_width(averages[pool])),
                "learning_speed": statistics.first_reaching(x, sign * mean, sign * threshold) if improved else np.nan,
                "stability": statistics.fluctuation(found),
                "baseline": baseline and full_label(baseline, spec),
                **against_baseline("final", pool, finals),
                **against_baseline("average", pool, averages),
                "p_improvement": chance(pool, baseline),
                "best_non_learner": non_learner and non_learner.label,
                "p_beats_non_learner": chance(pool, non_learner),
                **_locks(pool, kind, axis, x[-1], spec.last),
            }
        )
    return rows


def _locks(pool: Pool, kind: str, axis: str, end: float, last: int) -> dict[str, float]:
    """Gridlocks per episode over the rows of the final score, where the runs have logged them."""
    traces = [(x[x <= end], y[x <= end]) for x, y in pool.traces(kind, "locks", axis)]
    return {"locks": statistics.final_scores(traces, last).mean()} if traces and all(len(x) for x, _ in traces) else {}


def _in_words(row: dict[str, Any], several_metrics: bool) -> dict[str, Any]:
    interval = f" [{rounded(row['iqm_low'])}, {rounded(row['iqm_high'])}]" if row["seeds"] > 1 else ""
    words = {"Agent": row["label"] + " (diverged)" * bool(row["diverged"])} | (
        {"Metric": row["metric"]} if several_metrics else {}
    )
    words |= {
        "Seeds": row["seeds"],
        "Final" if several_metrics else f"Final {row['metric']}": with_margin(row["final"], row["final_ci95"]),
        "IQM": rounded(row["iqm"]) + interval,
        f"Speed ({_UNITS[row['axis']]})": whole(row["learning_speed"]),
        "Stability": rounded(row["stability"]),
    }
    if "locks" in row:
        words["Locks"] = rounded(row["locks"])
    for other, chance in (("baseline", "p_improvement"), ("best_non_learner", "p_beats_non_learner")):
        if row[other]:
            words[f"P(beats {row[other]})"] = rounded(row[chance], like=1)
    return words
