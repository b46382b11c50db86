"""Runs are averaged, and settings compared, only at equal progress."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from tlcrl.analysis.records import Run
from tlcrl.errors import UserError
from tlcrl.store.progress import finishes

UNITS = {"episode": "episode", "env_step": "step", "updates": "update"}


def axis_for(runs: Sequence[Run], wanted: str = "auto") -> str:
    """Episodes, unless a budget in steps gives each seed another number of them."""
    if wanted != "auto":
        return wanted
    return "env_step" if any(run.budget[1] is not None for run in runs) else "episode"


def cut(run: Run, axis: str, end: int) -> Run:
    """If the run once had a budget that ended there, the evaluation with which it closed comes back."""
    rows = run.rows[run.rows[axis] <= end]
    for finish in finishes(run.status):
        closing = finish["last_eval"]
        if closing and closing[axis] == end and not (rows["kind"].eq("eval") & rows[axis].eq(end)).any():
            rows = pd.concat([rows, pd.DataFrame([closing])], ignore_index=True)
    return replace(run, rows=rows)


def until(run: Run, axis: str, end: int | None) -> Run:
    """A run that has reached `end`, as if that had been its budget."""
    if end is None or run.progress(axis) < end:
        return run
    if (shorter := cut(run, axis, end)).rows.empty:
        raise UserError(f"until={end}: {run.record['name']} has logged nothing by that {axis}")
    budget = {"episodes": end, "steps": None} if axis == "episode" else {"episodes": None, "steps": end}
    return _ended(shorter, budget | {axis: end})


def as_finished(run: Run) -> Run:
    """A run that is on its way to a larger budget, or failed on it, as it was when it finished the one before."""
    if run.finished or not (earlier := finishes(run.status)):
        return run
    return _ended(cut(run, "env_step", earlier[-1]["env_step"]), earlier[-1])


def level(runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """Keep the same runs behind every point of a mean: leave out those that failed or lag, and cut the rest."""
    runs = [as_finished(run) if run.status["state"] == "failed" else run for run in runs]
    failed = Counter(run.divergence or "failed" for run in runs if run.status["state"] == "failed")
    notes = [_left_out(count, "failed") + " (NaN)" * ("NaN" in cause) for cause, count in failed.items()]
    if not (runs := [run for run in runs if run.status["state"] != "failed"]):
        return [], notes

    axis = axis_for(runs)
    progress = {run: run.progress(axis) for run in runs}
    needed = min((progress[run] for run in runs if run.finished), default=max(progress.values()) / 2)
    kept = [run for run in runs if progress[run] >= needed]
    notes += [_left_out(len(runs) - len(kept), "unfinished")] * (len(kept) < len(runs))
    if not all(run.finished for run in kept) or len({run.budget for run in kept}) > 1:
        end = min(progress[run] for run in kept)
        reason = "budgets differ" if all(run.finished for run in kept) else "unfinished"
        notes.append(f"{reason}, so cut at {UNITS[axis]} {end}")
        kept = [replace(shorter := cut(run, axis, end), status=shorter.status | {axis: end}) for run in kept]
    if diverged := [run.divergence for run in kept if run.divergence]:
        notes.append(f"{len(diverged)} of {len(kept)} runs {diverged[0]}")
    return kept, notes


def _ended(run: Run, progress: dict[str, object]) -> Run:
    status = {key: value for key, value in run.status.items() if key not in ("episode", "env_step")}
    return replace(run, status=status | progress | {"state": "done", "finishes": finishes(run.status)})


def _left_out(count: int, state: str) -> str:
    return f"{count} {state} run{'s' * (count > 1)} left out"
