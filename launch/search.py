"""A search in which Optuna chooses each batch of trials. A trial is a sweep over the seeds, like any other."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import optuna
from hydra.utils import instantiate
from optuna.trial import Trial, TrialState

from tlcrl.config.overrides import Axis, Interval, bare
from tlcrl.config.schema import Count, Share, checked
from tlcrl.errors import UserError
from tlcrl.launch import sweep
from tlcrl.launch.plan import Fill, Job
from tlcrl.launch.study import Axes, Point, combinations, with_typed

Score = Callable[[Sequence[Job]], float]  # of one setting's runs; NaN if any has failed or diverged


@checked
class Search:
    """The keys of conf/hydra/sweeper/optuna.yaml."""

    sampler: dict[str, Any]
    params: dict[str, Any]
    n_trials: Count
    n_jobs: Count
    max_failure_rate: Share
    study_name: str | None
    storage: str | None
    metric: str
    direction: Literal["minimize", "maximize"] | None
    last: Count


class Interrupted(Exception):
    """Its argument is the exit code."""


def search(keys: Search, fill: Fill, typed: Axes, launcher: sweep.Launcher, score: Score) -> dict[str, Any]:
    """Gives the best trial, as Hydra's own Optuna sweeper reports it."""
    axes = with_typed(keys.params, typed)
    space = {key: axis for key, axis in axes.items() if bare(key) != "seed" and _varies(axis)}
    if not space:
        raise UserError("hydra/sweeper=optuna: name something to search, such as 'agent.lr=log(1e-5,1e-3)'")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        study_name=keys.study_name,
        storage=keys.storage,
        sampler=instantiate(keys.sampler),
        direction=keys.direction,
        load_if_exists=True,
    )
    for first in range(0, keys.n_trials, keys.n_jobs):
        trials = [study.ask() for _ in range(min(keys.n_jobs, keys.n_trials - first))]
        chosen = [{key: [_suggest(trial, key, axis)] for key, axis in space.items()} for trial in trials]
        points = [list(map(Point, combinations(axes | values))) for values in chosen]
        planned = sweep.plan(fill, [point for each in points for point in each], launcher, typed, space)
        if (code := sweep.carry_out(planned, launcher)) > 1:
            raise Interrupted(code)
        jobs = {job.folder: job for job in planned.jobs}
        for trial, values, own in zip(trials, chosen, points, strict=True):
            runs = [jobs[folder] for folder in dict.fromkeys(planned.folders[point] for point in own)]
            trial.set_user_attr("values", {key: value for key, (value,) in values.items()})
            if math.isnan(result := score(runs)):
                study.tell(trial, state=TrialState.FAIL)
            else:
                study.tell(trial, result)
            print(f"Trial {trial.number}: {keys.metric} {result:.6g} with {trial.user_attrs['values']}", flush=True)
        # Measured against all that are to come, so that bad luck at the start does not end the search.
        failed = len(study.get_trials(states=[TrialState.FAIL]))
        if failed > keys.max_failure_rate * max(keys.n_trials, len(study.trials)):
            break
    if failed > keys.max_failure_rate * len(study.trials) or failed == len(study.trials):
        raise UserError(f"{failed} of {len(study.trials)} trials failed or diverged. `tlcrl status` says why.")
    return {"name": "optuna", "best_params": study.best_trial.user_attrs["values"], "best_value": study.best_value}


def _varies(axis: Axis) -> bool:
    return isinstance(axis, Interval) or len(axis) > 1


def _suggest(trial: Trial, key: str, axis: Axis) -> Any:
    if not isinstance(axis, Interval):
        choices = {str(value): value for value in axis}  # Optuna stores no lists
        return choices[trial.suggest_categorical(key, list(choices))]
    if isinstance(axis.start, int):
        return trial.suggest_int(key, axis.start, int(axis.end), log=axis.log)
    return axis.rounded(trial.suggest_float(key, axis.start, axis.end, log=axis.log))
