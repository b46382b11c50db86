"""What `tlcrl train` does once Hydra has read the command line: one run, a sweep or a search."""

import pkgutil
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import yaml
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from tlcrl.atomic import write_bytes
from tlcrl.composition import Composer, plain
from tlcrl.config.overrides import axes_of, single_values
from tlcrl.config.settings import Config, arguments, construct, resolve
from tlcrl.errors import UserError
from tlcrl.launch import sweep
from tlcrl.launch.plan import Job
from tlcrl.launch.pool import InProcess
from tlcrl.launch.study import Point, Study, expand


def run_single(config: DictConfig) -> None:
    hydra = HydraConfig.get()
    typed, launcher = single_values(axes_of(hydra.overrides.task)), InProcess(n_jobs=1)
    own = [source.path for source in hydra.runtime.config_sources if source.provider == "command-line"]
    fill = Composer(*own).fill if "brings" in config else lambda _: (plain(config), [])
    planned = sweep.plan(fill, [Point(typed)], launcher, typed)
    _end(sweep.carry_out(planned, launcher, dry_run=hydra.sweeper.get("dry_run", False)))


def run_sweep(config: DictConfig, loader: ConfigLoader, overrides: Sequence[str]) -> None:
    typed, points = axes_of(overrides), []
    experiments = typed.get("experiment")
    for experiment in experiments if isinstance(experiments, list) else [None]:
        choice = {"experiment": [experiment]} if experiment else {}
        if experiment and config.hydra.runtime.choices.experiment != experiment:  # one of several
            own = [*config.hydra.overrides.hydra, f"experiment={experiment}"]
            config = loader.load_configuration(config.hydra.job.config_name, own, RunMode.MULTIRUN)
        study = construct("", Study, _sweeper_keys(config))
        points += expand(study, {key: axis for key, axis in typed.items() if key != "experiment"} | choice)
    fill = Composer.within(config, loader).fill
    if study.show:
        first = yaml.safe_dump(resolve(fill(points[0].values)[0]).config, allow_unicode=True, sort_keys=False)
        print(f"# The first of {len(points)} combinations\n{first}", end="")
        return
    launcher = _launcher(config)
    planned = sweep.plan(fill, points, launcher, typed)
    _end(sweep.carry_out(planned, launcher, dry_run=study.dry_run))


def run_search(config: DictConfig, loader: ConfigLoader, overrides: Sequence[str]) -> None:
    from tlcrl.analysis import metrics, ranking
    from tlcrl.analysis.overrides import as_typed
    from tlcrl.launch.search import Interrupted, Search, search

    keys: Search = construct("hydra.sweeper.", Search, _sweeper_keys(config))
    if not (sign := metrics.direction(keys.metric)) and not keys.direction:
        raise UserError(f"hydra.sweeper.metric={keys.metric}: add hydra.sweeper.direction=minimize or maximize")
    if config.hydra.launcher.get("detach"):
        raise UserError("hydra.launcher.detach: a search needs each batch's results before it can choose the next")
    keys = replace(keys, direction=keys.direction or ("maximize" if sign > 0 else "minimize"))
    composer, outs = Composer.within(config, loader), []

    def fill(values: Any) -> tuple[Config, list[str]]:
        job, absent = composer.fill(values)
        if not job["eval"]["every"]:
            raise UserError("eval.every=0: a search scores its trials by their evaluations")
        outs.append(resolve(job).options.out)
        return job, absent

    def score(jobs: Sequence[Job]) -> float:
        budget = jobs[0].settings.options
        return ranking.score_at([job.folder for job in jobs], budget.episodes, budget.steps, keys.metric, keys.last)

    try:
        best = search(keys, fill, axes_of(overrides), _launcher(config), score)
    except Interrupted as stop:
        sys.exit(stop.args[0])
    write_bytes(file := outs[0] / "optimization_results.yaml", yaml.safe_dump(best, encoding="utf-8"))
    winner = shlex.join(f"{key}={as_typed(value)}" for key, value in best["best_params"].items())
    print(f"\nThe best trial has a {keys.metric} of {best['best_value']:.6g}, with {winner}. It is noted in {file}.")


def _sweeper_keys(config: DictConfig) -> Config:
    """Interpolations in a study's values are left for each job to resolve."""
    keys: Any = OmegaConf.to_container(config.hydra.sweeper)
    return arguments(keys)


def _launcher(config: DictConfig) -> sweep.Launcher:
    keys = plain(config.hydra.launcher)
    if not (target := keys.pop("_target_")).startswith("tlcrl."):
        raise UserError(f"hydra/launcher={config.hydra.runtime.choices['hydra/launcher']}: use local, slurm or daic")
    return construct("hydra.launcher.", pkgutil.resolve_name(target), keys)


def _end(code: int) -> None:
    """Hydra drops what a task or a sweeper returns."""
    if code:
        sys.exit(code)
