"""The results of `tlcrl evaluate`, as a table and as bars."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tlcrl.analysis import metrics
from tlcrl.analysis.chart import Chart, Layout, Series, points
from tlcrl.analysis.grouping import TRAINING_DEMAND, Pool, Scene, code_notes
from tlcrl.analysis.labels import brief, gather
from tlcrl.analysis.levelling import as_finished
from tlcrl.analysis.palette import Palette
from tlcrl.analysis.records import Run
from tlcrl.analysis.scores import full_label
from tlcrl.analysis.spec import Spec
from tlcrl.analysis.statistics import half_width
from tlcrl.analysis.tables import Table, rounded, with_margin
from tlcrl.store.progress import finishes
from tlcrl.store.rows import Row

_BESIDE = ("delay_p95", "delay_max", "throughput", "locks", "collisions", "teleports")


@dataclass(frozen=True)
class _Result:
    """One pool's policies on one test, with a row for each training seed."""

    pool: Pool
    label: str
    test: str
    rows: list[Row]

    @property
    def held_out(self) -> bool:
        return all(row["held_out_demand"] for row in self.rows)

    def sample(self, metric: str) -> np.ndarray:
        return np.array([row.get(metric) for row in self.rows], float)


def evaluations(scene: Scene, pools: list[Pool], spec: Spec, palette: Palette) -> tuple[Chart, Table] | None:
    results, notes = _results(pools, spec)
    measured = [metric for metric in spec.metric if any(metric in result.rows[0] for result in results)]
    if not measured:
        return None
    if not all(result.held_out for result in results):
        notes.insert(
            0,
            TRAINING_DEMAND
            if not any(result.held_out for result in results)
            else "Some tests used the training demand.",
        )
    notes += code_notes([result.pool for result in results])
    looks = palette.looks([result.pool for result in results], spec.colours)
    series = [
        Series(
            metric=metric,
            panel=result.test + ("" if result.held_out else " (training demand)"),
            label=result.label,
            seeds=len(result.rows),
            x_label=metrics.title(metric),
            colour=looks[result.pool.label][0],
            line=looks[result.pool.label][1],
            points=points([""], result.sample(metric).mean(), half_width(result.sample(metric), spec.band)),
        )
        for metric in measured
        for result in results
        if np.isfinite(result.sample(metric)).all()
    ]
    error = {"ci95": ", with its 95% confidence interval", "sem": ", with its standard error", "none": ""}[spec.band]
    method = f"Mean over training seeds{error}." if any(entry.seeds > 1 for entry in series) else "One training seed."
    layout = Layout(
        chart="bars",
        width=spec.width,
        title=f"Trained on {scene.title}" if spec.title is None else spec.title,
        caption=" ".join([method, *notes]) if spec.caption else "",
    )
    beside = [key for key in _BESIDE if key not in measured and any(key in result.rows[0] for result in results)]
    rows = [_row(scene, result, measured, beside) for result in results]
    text = pd.DataFrame(_in_words(row, measured, beside) for row in rows)
    return Chart(layout, series, notes), Table(pd.DataFrame(rows), text, notes)


def _results(pools: list[Pool], spec: Spec) -> tuple[list[_Result], list[str]]:
    results, outdated = [], 0
    for pool in pools:
        rows = []
        for run in map(as_finished, pool.runs):
            latest = {_occasion(row): row for row in run.tests}.values()
            rows += [(run, row) for row in latest if not _is_outdated(run, row)]
            outdated += sum(_is_outdated(run, row) for row in latest)
        # Final policies are averaged only where they had the same budget.
        groups = gather(rows, lambda pair: (_occasion(pair[1]), pair[1]["policy"] is None and pair[0].budget))
        for group in groups:
            run, row = group[0]
            label = full_label(pool, spec)
            if row["policy"] is not None:
                label += f", policy at step {row['policy']}"
            elif len({other.budget for other, _ in rows}) > 1:
                label += f", {run.budget[0]} episodes" if run.budget[1] is None else f", {run.budget[1]} steps"
            test = ", ".join([row["scenario"], *row["overrides"], f"seeds {brief(sorted(row['traffic_seeds']))}"])
            results.append(_Result(pool, label, test, [row for _, row in group]))
    results.sort(key=lambda result: (bool(result.rows[0]["overrides"]), result.test))
    return results, [f"Tests left out, as their policy was trained further since: {outdated}."] if outdated else []


def _occasion(row: Row) -> tuple[Any, ...]:
    return row["scenario"], tuple(sorted(row["overrides"])), tuple(sorted(row["traffic_seeds"])), row["policy"]


def _is_outdated(run: Run, row: Row) -> bool:
    return (
        run.learns
        and row["policy"] is None
        and any(row["env_step"] < finish["env_step"] for finish in finishes(run.status))
    )


def _row(scene: Scene, result: _Result, measured: list[str], beside: list[str]) -> dict[str, Any]:
    row = {"trained_on": scene.title, "test": result.test, "held_out_demand": result.held_out}
    row |= {"label": result.label, "seeds": len(result.rows)}
    for metric in measured:
        row |= {metric: result.sample(metric).mean(), f"{metric}_ci95": float(half_width(result.sample(metric)))}
    return row | {key: result.sample(key).mean() for key in beside}


def _in_words(row: dict[str, Any], measured: list[str], beside: list[str]) -> dict[str, Any]:
    demand = "held out" if row["held_out_demand"] else "as in training"
    return (
        {"Agent": row["label"], "Test": row["test"], "Demand": demand, "Seeds": row["seeds"]}
        | {metrics.title(metric): with_margin(row[metric], row[f"{metric}_ci95"]) for metric in measured}
        | {metrics.title(key): rounded(row[key]) for key in beside}
    )
