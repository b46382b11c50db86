"""Reads run folders, each run once."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tlcrl.analysis.labels import name_apart
from tlcrl.errors import UserError
from tlcrl.store.folder import RunFolder, find_runs
from tlcrl.store.progress import divergence
from tlcrl.store.rows import Row

log = logging.getLogger(__name__)
_ALWAYS_LOGGED = ("kind", "episode", "env_step", "updates")
Trace = tuple[np.ndarray, np.ndarray]  # x and y of one run


@dataclass(frozen=True, eq=False)
class Run:
    folder: RunFolder
    record: dict[str, Any]
    status: dict[str, Any]
    studies: list[str]
    settings: dict[str, Any]  # the source's appear under `source.`
    code: str  # a digest of the training code; empty where the user has accepted all changes
    rows: pd.DataFrame
    tests: list[Row]

    @property
    def learns(self) -> bool:
        return self.record["learns"]

    @property
    def finished(self) -> bool:
        return self.status["state"] == "done"

    @cached_property
    def divergence(self) -> str | None:
        """As far as its rows go, which may have been cut."""
        losses = np.flatnonzero(self.rows["loss"].notna().to_numpy()) if "loss" in self.rows else np.empty(0, int)
        last = self.rows.iloc[losses[-1]].dropna().to_dict() if len(losses) else None
        return divergence(self.status | {"last_loss": last, "last_train": None}, self.settings)

    @property
    def budget(self) -> tuple[int | None, int | None]:
        return self.status.get("episodes"), self.status.get("steps")

    @property
    def source_cost(self) -> int:
        """The environment steps that went into the reused policy."""
        return self.record["source"]["step"] if self.record["source"] else 0

    @property
    def metrics(self) -> set[str]:
        tested = {name for row in self.tests for episode in row.get("episodes", ()) for name in episode}
        return tested.union(self.rows.columns) - {"kind", "traffic_seeds"}

    def progress(self, axis: str) -> int:
        return (
            self.status[axis]
            if self.finished and axis in self.status
            else int(self.rows[axis].to_numpy().max(initial=0))
        )

    def trace(self, kind: str, metric: str, axis: str) -> Trace:
        """The rows of one kind in which `metric` is known."""
        if (key := (kind, metric, axis)) not in self._traces:
            y = self._column(metric)
            known = (self._kinds == kind) & np.isfinite(y)
            self._traces[key] = self._column(axis)[known], y[known]
        return self._traces[key]

    def _column(self, name: str) -> np.ndarray:
        return self.rows[name].to_numpy(float) if name in self.rows else np.full(len(self.rows), np.nan)

    @cached_property
    def _kinds(self) -> np.ndarray:
        return self.rows["kind"].to_numpy(str)

    @cached_property
    def _traces(self) -> dict[tuple[str, str, str], Trace]:
        return {}


def read_runs(root: Path, *, accept_changes: bool = False) -> list[Run]:
    """The runs below `root` that have logged something."""
    folders = find_runs(root.expanduser())
    if not (runs := read_folders(folders, accept_changes=accept_changes)[0]):
        raise no_results(root, folders)
    return runs


def read_folders(folders: Sequence[RunFolder], *, accept_changes: bool) -> tuple[list[Run], bool]:
    """Also whether none was left out with a warning. Of several copies of a run, the furthest counts."""
    copies: dict[tuple[str, str], list[Run]] = {}
    is_whole = True
    for folder in folders:
        try:
            run = read_run(folder, accept_changes)
        except (UserError, KeyError) as error:
            log.warning("Left out %s: %s", folder.path.name, error)
            is_whole = False
            continue
        if len(run.rows) or run.tests:
            copies.setdefault((run.record["id"], run.code), []).append(run)
    runs = []
    for same in copies.values():
        runs.append(max(same, key=lambda run: (run.progress("env_step"), run.finished, len(run.tests))))
        runs[-1].studies[:] = sorted({study for run in same for study in run.studies})
    if repeats := sum(map(len, copies.values())) - len(runs):
        log.warning("Folders left out as copies of other runs: %d.", repeats)
    runs.sort(key=lambda run: (run.record["group"], run.code, run.record["seed"], run.record["id"]))
    return runs, is_whole and not repeats


def no_results(root: Path, folders: Sequence[RunFolder]) -> UserError:
    if folders:
        return UserError(f"No run in {root} has results yet. See `tlcrl status out={root}`.")
    return UserError(
        f"There are no runs in {root}. Make some with `make run` or `python train.py -m agent=dqn,constant`, "
        "or name their folder with out=DIR."
    )


def tidy(runs: Sequence[Run]) -> pd.DataFrame:
    """Runs with the same `group` and `code` differ in seed alone."""
    pools = {(run.record["group"], run.code): run.settings | {"code": run.code} for run in runs}
    labels = dict(zip(pools, name_apart(list(pools.values())), strict=True))
    about = pd.DataFrame(
        {"run": run.record["name"], "label": labels[run.record["group"], run.code]}
        | {key: run.record[key] for key in ("id", "group", "scenario", "seed")}
        | {"code": run.code, "finished": run.finished, "diverged": bool(run.divergence)}
        | {"source_cost": run.source_cost, "studies": run.studies}
        | run.settings
        for run in runs
    )
    rows = [(index, run.rows) for index, run in enumerate(runs)]
    rows += [(index, _test_rows(run)) for index, run in enumerate(runs) if run.tests]
    owners = np.repeat([index for index, _ in rows], [len(frame) for _, frame in rows])
    logged = pd.concat([frame for _, frame in rows], ignore_index=True)
    about = about.iloc[owners].reset_index(drop=True)
    return logged.merge(about, left_index=True, right_index=True, suffixes=("", "_of_run"))


def digest(content: Any, length: int | None = 6) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:length]


def _test_rows(run: Run) -> pd.DataFrame:
    """Without each episode's own measures, which do not fit in a row."""
    return (
        pd.DataFrame(run.tests).drop(columns="episodes", errors="ignore").rename(columns={"scenario": "test_scenario"})
    )


def read_run(folder: RunFolder, accept_changes: bool = False) -> Run:
    record = folder.record()
    settings = dict(record["settings"])
    if source := record["source"]:
        # Each seed's source ends at another step, so a final policy goes by its budget.
        settings["source.step"] = source["final"] or source["step"]
        settings |= {"source.group": source["group"], "source.scenario": source["name"].partition("-")[0]}
        settings |= {f"source.{key}": value for key, value in source["settings"].items()}
    elif record["learns"]:
        settings["source.step"] = None
    code = "" if accept_changes else digest(record["code"])
    status = folder.status()
    rows = pd.DataFrame(logged) if (logged := folder.rows(status)) else pd.DataFrame(columns=_ALWAYS_LOGGED)
    return Run(folder, record, status, folder.studies(record), settings, code, rows, folder.tests())
