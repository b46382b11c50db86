"""One table of every method on every map, for the runs of `experiment=leaderboard`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from tlcrl.analysis import statistics
from tlcrl.analysis.grouping import TRAINING_DEMAND, Pool, Scene, code_notes, conditions, split_scenes
from tlcrl.analysis.labels import brief, gather, name_apart
from tlcrl.analysis.records import Run, digest
from tlcrl.analysis.tables import Table, rounded, whole, with_margin
from tlcrl.store.progress import budget_spent
from tlcrl.store.rows import Row

STUDY = "leaderboard"
_MEASURES = {"delay": "Delay (s)", "travel_time": "Travel time (s)", "locks": "Locks", "collisions": "Collisions"}
_ALL_MAPS, _SHORT = "all maps", "†"


@dataclass(frozen=True)
class _Cell:
    """One method on one map, with a result for each training seed."""

    map: str
    method: str
    runs: list[Run]
    results: list[Row]

    def sample(self, measure: str) -> np.ndarray:
        return np.array([result.get(measure) for result in self.results], float)


def leaderboard(runs: Sequence[Run]) -> Table | None:
    finished = [run for run in runs if run.finished]
    labels, cells, notes = _labels(finished), list[_Cell](), list[str]()
    sources: dict[str, list[str]] = {}
    for scene in split_scenes(finished, ["delay"]):
        results, source = _results(scene)
        sources.setdefault(source, []).append(scene.title)
        for alike in gather(results, labels.__getitem__):
            cells.append(_Cell(scene.title, labels[alike[0]], alike, [results[run] for run in alike]))
    if not cells:
        return None

    plans = {cell.map: cell.sample("delay").mean() for cell in cells if cell.method == "plan"}
    rows = sorted((_row(cell, plans) for cell in cells), key=lambda row: (row["map"], row["delay"]))
    overall = sorted(_overall(cells, plans), key=lambda row: row["delay_vs_plan"])
    notes += [f"{', '.join(maps)}: {source}" for source, maps in sources.items()]
    notes.append("± is the 95% interval over training seeds. Locks and collisions are per episode.")
    if overall:
        notes.append(
            f"The rows for {_ALL_MAPS} give the interquartile mean over {', '.join(plans)}, for the methods that have "
            "them all, with its 95% bootstrap interval over training seeds."
        )
    if any(row["stopped_short"] for row in rows):
        notes.append(f"{_SHORT} Stopped short of the method's own budget.")
    if any(run.learns and not run.record["held_out_demand"] for cell in cells for run in cell.runs):
        notes.append(TRAINING_DEMAND)
    if left_out := len(runs) - sum(len(cell.runs) for cell in cells):
        notes.append(f"Runs left out as failed, unfinished or not judged like the others: {left_out}.")
    notes += code_notes([Pool(cell.runs, cell.method, [], []) for cell in cells])
    numbers = pd.DataFrame(overall + rows, columns=list(dict.fromkeys(key for row in rows + overall for key in row)))
    return Table(numbers, pd.DataFrame(map(_in_words, numbers.to_dict("records"))), notes)


def _labels(runs: Sequence[Run]) -> dict[Run, str]:
    """A method is named by its agent, and by whatever tells it from other runs of that agent on any map."""

    def method(run: Run) -> dict[str, Any]:
        of_the_map = conditions(run, ()).keys() | {key for key, value in run.settings.items() if value in (None, False)}
        own = {key: value for key, value in run.settings.items() if not key.startswith("env.") or key not in of_the_map}
        return {key: value for key, value in own.items() if not key.startswith("eval.")} | {"code": run.code}

    labels: dict[Run, str] = {}
    for namesakes in gather(runs, lambda run: run.settings["agent.name"]):
        agent, variants = namesakes[0].settings["agent.name"], gather(namesakes, lambda run: digest(method(run)))
        for alike, words in zip(variants, name_apart([method(alike[0]) for alike in variants]), strict=True):
            labels |= dict.fromkeys(alike, words if words.startswith(agent) else f"{agent}, {words}")
    return labels


def _results(scene: Scene) -> tuple[dict[Run, Row], str]:
    """The test that most runs have had, unless more of them have only their last evaluation. And which it is."""
    tests = {
        run: {
            tuple(sorted(row["traffic_seeds"])): row
            for row in run.tests
            if not row["overrides"] and row["policy"] is None and row["env_step"] == run.progress("env_step")
        }
        for run in scene.runs
    }
    last = {run: row for run in scene.runs if "delay" in (row := run.status.get("last_eval") or {})}
    counts = Counter(seeds for own in tests.values() for seeds in own)
    seeds = max(counts, key=lambda seeds: (counts[seeds], len(seeds)), default=())
    if seeds and counts[seeds] >= len(last):
        tested = {run: own[seeds] for run, own in tests.items() if seeds in own}
        return tested, f"final policies on SUMO seeds {brief(list(seeds))}."
    return last, "each run's last evaluation, whose SUMO seeds follow its budget. Run tlcrl evaluate to level them."


def _row(cell: _Cell, plans: dict[str, float]) -> dict[str, Any]:
    learns, delay = cell.runs[0].learns, cell.sample("delay")
    samples = {measure: cell.sample(measure) for measure in _MEASURES}
    samples["delay_vs_plan"] = delay / (plans.get(cell.map) or np.nan)
    samples["cpu_seconds"] = np.array([run.status.get("cpu_seconds") if learns else None for run in cell.runs], float)
    row: dict[str, Any] = {"map": cell.map, "method": cell.method, "seeds": len(cell.runs)}
    for measure, sample in samples.items():
        row |= {measure: sample.mean(), f"{measure}_ci95": float(statistics.half_width(sample))}
    played = [episode["delay"] for result in cell.results for episode in result.get("episodes", ())]
    return row | {
        "worst_episode": max(played, default=np.nan),
        "episodes": np.mean([run.progress("episode") for run in cell.runs]) if learns else np.nan,
        "stopped_short": any(map(_is_short, cell.runs)),
        "diverged": sum(bool(run.divergence) for run in cell.runs),
    }


def _overall(cells: Sequence[_Cell], plans: dict[str, float]) -> list[dict[str, Any]]:
    rows = []
    for own in gather((cell for cell in cells if plans.get(cell.map)), lambda cell: cell.method):
        if len(own) == len(plans):
            middle, low, high = statistics.across_tasks([cell.sample("delay") / plans[cell.map] for cell in own])
            row = {"map": _ALL_MAPS, "method": own[0].method, "seeds": min(len(cell.runs) for cell in own)}
            row |= {"delay_vs_plan": middle, "delay_vs_plan_low": low, "delay_vs_plan_high": high, "diverged": 0}
            rows.append(row | {"stopped_short": any(_is_short(run) for cell in own for run in cell.runs)})
    return rows


def _is_short(run: Run) -> bool:
    budget = run.learns and _own_budget(run.settings["agent.name"])
    return bool(budget and not budget_spent(*budget, run.progress("episode"), run.progress("env_step")))


@cache
def _own_budget(agent: str) -> tuple[int | None, int | None] | None:
    """In episodes and steps, if the agent is one of ours."""
    from tlcrl.composition import Composer  # Hydra takes a while to import

    if agent not in (composer := Composer()).options("agent"):
        return None
    budget = composer.fill({"agent": agent})[0]["budget"]
    return budget["episodes"], budget["steps"]


def _in_words(row: Any) -> dict[str, Any]:
    ratio = with_margin(row["delay_vs_plan"], row["delay_vs_plan_ci95"])
    if np.isfinite(row.get("delay_vs_plan_low", np.nan)):
        ratio += f" [{rounded(row['delay_vs_plan_low'])}, {rounded(row['delay_vs_plan_high'])}]"
    method = row["method"] + f" {_SHORT}" * row["stopped_short"] + " (diverged)" * bool(row["diverged"])
    words = {"Map": row["map"], "Method": method, "Seeds": row["seeds"], "Delay / plan": ratio}
    for measure, title in _MEASURES.items():
        words[title] = with_margin(row[measure], row[f"{measure}_ci95"])
        if measure == "delay":
            words["Worst episode (s)"] = rounded(row["worst_episode"])
    return words | {"Episodes": whole(row["episodes"]), "CPU (s)": whole(row["cpu_seconds"])}
