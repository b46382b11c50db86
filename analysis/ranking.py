"""Orders the settings of a search by their scores on the periodic evaluations."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from tlcrl.analysis import levelling, metrics, statistics
from tlcrl.analysis.chart import Series, points
from tlcrl.analysis.grouping import Pool, comparable_traces, pool_notes, split_pools
from tlcrl.analysis.labels import brief, sortable
from tlcrl.analysis.palette import COLOURS
from tlcrl.analysis.records import Run, read_run
from tlcrl.analysis.spec import Spec, require_metrics
from tlcrl.errors import DamagedError
from tlcrl.store.folder import RunFolder

Ranking = dict[Pool, np.ndarray]  # each seed's score, the best setting first


def rank(runs: Sequence[Run], spec: Spec, by: Literal["final", "average"]) -> tuple[Ranking, list[str]]:
    """Only finished budgets count, as an early lead says little. A setting that diverged on any seed is no winner."""
    (metric,), axis = spec.metric, levelling.axis_for(runs)
    runs = [levelling.as_finished(levelling.until(run, axis, spec.until)) for run in runs]
    broken = {run.record["group"]: run for run in runs if run.divergence}
    sound = [run for run in runs if run.record["group"] not in broken]
    finished = [run for run in sound if run.finished and run.progress(axis) >= (spec.until or 0) * run.learns]
    pools = split_pools(finished, Spec(name="rank"))
    traces, notes = comparable_traces(pools, "eval", metric, axis)
    scores = {
        pool: statistics.final_scores(found, spec.last) if by == "final" else statistics.average_scores(found)
        for pool, found in traces.items()
    }
    notes += pool_notes(list(scores))
    notes += [f"{run.record['name']} {run.divergence}, so its setting is not ranked." for run in broken.values()]
    if unfinished := len(sound) - len(finished):
        notes.append(f"Runs left out as unfinished or failed: {unfinished}.")
    if silent := len(pools) - len(scores):
        notes.append(f"Settings left out for lack of evaluations: {silent}.")
    return dict(sorted(scores.items(), key=lambda entry: -spec.direction(metric) * entry[1].mean())), notes


def score_at(folders: Sequence[RunFolder], episodes: int | None, steps: int | None, metric: str, last: int) -> float:
    """The mean final score of one setting's seeds at that budget; NaN if any has failed or diverged."""
    try:
        runs = [read_run(folder) for folder in folders]
    except DamagedError:
        return math.nan
    if any(run.rows.empty for run in runs):
        return math.nan
    require_metrics([metric], runs)
    runs = [levelling.until(levelling.until(run, "episode", episodes), "env_step", steps) for run in runs]
    if any(run.divergence or not run.finished for run in runs):
        return math.nan
    return float(statistics.final_scores([run.trace("eval", metric, "env_step") for run in runs], last).mean())


def sensitivity(ranking: Ranking, key: str, metric: str) -> list[Series]:
    having = [pool for pool in ranking if key in pool.settings]
    everyone = sorted(having, key=lambda pool: sortable(pool.settings[key]))
    winner = [pool for pool in having if pool is next(iter(ranking))]
    return [
        Series(
            metric=metric,
            panel=key,
            label=label,
            seeds=min(len(ranking[pool]) for pool in pools),
            y_label=metrics.title(metric),
            colour=colour,
            points=points(
                [brief(pool.settings[key]) for pool in pools],
                np.array([ranking[pool].mean() for pool in pools]),
                np.array([statistics.half_width(ranking[pool]) for pool in pools]),
            ),
        )
        for label, pools, colour in (("settings", everyone, COLOURS[0]), ("best", winner, COLOURS[3]))
        if pools
    ]
