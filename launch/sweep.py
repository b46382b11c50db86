"""From a command line to finished runs: expand, plan, launch, report."""

import os
import pkgutil
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol

import yaml
from omegaconf import OmegaConf

from tlcrl.composition import Composer, assign, no_such_key, plain
from tlcrl.config.overrides import Axis, bare, read_overrides, single_values
from tlcrl.config.settings import Config, arguments, construct, resolve
from tlcrl.errors import UserError
from tlcrl.launch import report, scheduler
from tlcrl.launch.estimate import estimate
from tlcrl.launch.ownership import Census
from tlcrl.launch.plan import Job, make_plan
from tlcrl.launch.pool import InProcess
from tlcrl.launch.study import Point, Study, expand

_SHORT_KEYS = {key: f"hydra.sweeper.{key}" for key in ("dry_run", "samples", "search_seed")}
_VERDICTS = {
    "new": "new",
    "wait": "after their sources",
    "resume": "resumed",
    "retry": "retried after failing",
    "extend": "extended to a larger budget",
    "mend": "mended from their checkpoints",
    "damaged": "damaged",
    "restart": "set aside and restarted",
    "skip": "skipped as finished",
    "busy": "already queued or running",
}


class Launcher(Protocol):
    def check(self, jobs: Sequence[Job]) -> None:
        """Raise UserError if the jobs cannot run here."""

    def launch(self, jobs: Sequence[Job]) -> int | None:
        """Run the jobs that are due. None means that they have ended, 0 that they go on, and more is a signal."""


def sweep(composer: Composer, overrides: Sequence[str], *, single: bool = False) -> int:
    typed, for_hydra = _split(overrides)
    if single:
        single_values(typed)
    points, study = _expand(composer, typed, for_hydra)
    launcher: Launcher = InProcess(n_jobs=1)
    if not single:
        keys = _launcher_keys(composer, typed, for_hydra)
        launcher = construct("hydra.launcher.", pkgutil.resolve_name(keys.pop("_target_")), keys)
    plan = make_plan(composer.fill, points, typed)
    if due := [job for job in plan.jobs if job.is_due]:
        launcher.check(due)
    for line in (*plan.notes, _summary(plan.jobs)):
        print(line, flush=True)
    if study.dry_run:
        print(estimate(due))
        return 0

    for job in plan.jobs:
        try:
            job.enqueue()
        except OSError as error:
            raise UserError(f"out={job.settings.options.out}: cannot be written ({error})") from error
    if (signal := launcher.launch(plan.jobs)) == 0:
        return 0
    return _close(plan.jobs, signal)


def show_config(composer: Composer, overrides: Sequence[str], *, of_launcher: bool) -> None:
    typed, for_hydra = _split(overrides)
    points, _ = _expand(composer, typed, for_hydra)
    if of_launcher:
        config: Config = {"hydra": {"launcher": _launcher_keys(composer, typed, for_hydra)}}
    else:
        config, absent = composer.fill(points[0].values)
        if len(points) == 1 and absent:
            raise UserError("\n".join(no_such_key(key, config) for key in absent))
        config = resolve(config).config
    if len(points) > 1 and not of_launcher:
        print(f"# The first of {len(points)} combinations")
    print(yaml.safe_dump(config, allow_unicode=True, sort_keys=False), end="")


def _split(overrides: Sequence[str]) -> tuple[dict[str, Axis], dict[str, Any]]:
    """The keys of the jobs, and those of the sweeper and the launcher."""
    typed = {
        "experiment" if key == "+experiment" else _SHORT_KEYS.get(key, key): axis
        for key, axis in read_overrides(overrides).items()
    }
    for_hydra = {key: typed.pop(key) for key in list(typed) if bare(key).startswith(("hydra.", "hydra/"))}
    for key in for_hydra:
        if not bare(key).startswith(("hydra/launcher", "hydra.launcher.", "hydra.sweeper.")):
            raise UserError(f"{key}: only hydra/launcher and its keys apply. Runs go to out=DIR, and -m sweeps.")
    return typed, single_values(for_hydra)


def _expand(composer: Composer, typed: dict[str, Axis], for_hydra: dict[str, Any]) -> tuple[list[Point], Study]:
    experiments = typed.get("experiment")
    points = []
    for experiment in experiments if isinstance(experiments, list) else [None]:
        choice = {"experiment": experiment} if experiment else {}
        keys = _hydra_keys(composer, choice, for_hydra, "sweeper")
        study = construct("", Study, arguments(keys))
        axes = {key: axis for key, axis in typed.items() if key != "experiment"}
        points += expand(study, axes | {key: [value] for key, value in choice.items()})
    return points, study


def _launcher_keys(composer: Composer, typed: dict[str, Axis], for_hydra: dict[str, Any]) -> Config:
    experiments = typed.get("experiment")
    choices = {"experiment": experiments[0]} if isinstance(experiments, list) and experiments[0] else {}
    name = for_hydra.get("hydra/launcher") or composer.master(choices).hydra.runtime.choices["hydra/launcher"]
    if name == "auto":
        name = os.environ.get("TLCRL_LAUNCHER") or ("slurm" if scheduler.is_configured() else "local")
    keys = _hydra_keys(composer, choices | {"hydra/launcher": name}, for_hydra, "launcher")
    return plain(OmegaConf.create({"hydra": {"launcher": keys}}).hydra.launcher)


def _hydra_keys(composer: Composer, choices: dict[str, Any], for_hydra: dict[str, Any], node: str) -> Config:
    keys: Any = OmegaConf.to_container(composer.master(choices).hydra[node])
    config = {"hydra": {node: keys}}
    for key, value in for_hydra.items():
        if bare(key).startswith(f"hydra.{node}.") and not assign(config, key, value):
            launcher = f" The launcher is {choices['hydra/launcher']}." if node == "launcher" else ""
            raise UserError(no_such_key(key, config) + launcher)
    return keys


def _summary(jobs: Sequence[Job]) -> str:
    counts = Counter(job.verdict for job in jobs)
    parts = ", ".join(f"{counts[verdict]} {words}" for verdict, words in _VERDICTS.items() if counts[verdict])
    lines = [f"{report.plural(len(jobs), 'run')}{f' in {jobs[0].settings.options.out}: {parts}' if jobs else ''}."]
    lines += [
        f"  {_VERDICTS[job.verdict]}: {job.folder.path.name}" for job in jobs if job.verdict not in ("new", "wait")
    ]
    return "\n".join(lines)


def _close(jobs: Sequence[Job], signal: int | None) -> int:
    runs = Census().look_at([job.folder for job in jobs])
    print(f"\n{report.table(runs)}\n{report.tally(runs)}.")
    if all(run.state in ("done", "omitted") for run in runs):
        return 0
    print("The same command again carries on with those that are not done.")
    return 128 + signal if signal else 1
