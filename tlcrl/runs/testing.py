"""Play trained policies on test traffic.

tlcrl evaluate run=RUN [seeds=[2,3,4]] [policy=STEP] [sumo_output=DIR] [env.KEY=VALUE ...]
tlcrl evaluate out=DIR ...       every finished run below DIR, for `tlcrl figures`

seeds        SUMO seeds; those below 100 are used by neither training nor periodic evaluation
policy       a step at which the run kept its policy (policy_every=N), in place of the final one
sumo_output  keeps SUMO's tripinfo-<seed>.xml, signals-<seed>.xml and statistics-<seed>.xml
env.*        other traffic or, for abstraction=movement, another network; env=NAME takes another preset
--config-dir the folder with your own `_target_` modules, if the run used any

Results are added to the run's tests.jsonl.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated

from pydantic import Field
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tlcrl.arguments import parse
from tlcrl.errors import UserError
from tlcrl.interface import Controller, Environment
from tlcrl.machine import usable_cores
from tlcrl.runs.assembly import baseline_controller, make_environment
from tlcrl.runs.folder import Row, RunFolder, encode, find_runs
from tlcrl.runs.identity import identify
from tlcrl.runs.loop import mean_of, play_through
from tlcrl.runs.seeds import stream
from tlcrl.schema import Whole, checked
from tlcrl.settings import Settings, resolve

_SHOWN = ("return", "delay", "delay_p95", "delay_max", "collisions", "teleports")


@checked
class Arguments:
    run: Path | None = None
    out: Path | None = None
    seeds: Annotated[tuple[Annotated[Whole, Field(lt=2**31)], ...], Field(min_length=1)] = (2, 3, 4)
    policy: Whole | None = None
    sumo_output: Path | None = None


def main(argv: list[str]) -> int:
    overrides = [word for word in argv if word.startswith(("env.", "env="))]
    arguments = parse(Arguments, [word for word in argv if word not in overrides])
    if (arguments.run is None) == (arguments.out is None):
        raise UserError("Name what to evaluate: either run=RUN_FOLDER, or out=DIR for all runs below it")
    if arguments.run:
        results: dict[Path, Row | str] = {arguments.run: _evaluate_one(arguments, overrides, arguments.run)}
    else:
        runs = [run.path for run in find_runs(arguments.out or Path())]
        if not runs:
            raise UserError(f"There are no runs below {arguments.out}. Train some with `tlcrl train`.")
        with ProcessPoolExecutor(min(len(runs), usable_cores())) as pool:
            results = dict(zip(runs, pool.map(functools.partial(_attempt, arguments, overrides), runs), strict=True))
    _show(results)
    return int(any(isinstance(result, str) for result in results.values()))


def load(
    run: Path | str, policy: int | None = None, overrides: Sequence[str] = ()
) -> tuple[Environment, Callable[[int], Controller]]:
    """A run's environment, and a function from a traffic seed to its controller for that episode."""
    return _load(RunFolder(Path(run)), _settings(RunFolder(Path(run)), overrides), policy)


def evaluate(
    run: Path | str,
    seeds: Sequence[int],
    policy: int | None = None,
    overrides: Sequence[str] = (),
    sumo_output: Path | None = None,
) -> Row:
    """The mean measures over one episode per seed. They are added to the run's tests.jsonl."""
    folder = RunFolder(Path(run))
    record, settings = folder.record(), _settings(folder, overrides)
    env, new_controller = _load(folder, settings, policy)
    with contextlib.closing(env):
        episodes = [play_through(env, new_controller(seed), seed, sumo_output) for seed in seeds]

    played, trained = identify(resolve(settings.config | {"source": None})), record["settings"]
    inputs = {f"env.{key}" for key in getattr(settings.env, "inputs", dict)()}
    changed = sorted(key for key in inputs if played.settings[key] != trained.get(key))
    status = folder.status()
    row = {
        "kind": "test",
        "episode": status.get("episode") if policy is None else None,
        "env_step": status.get("env_step") if policy is None else policy,
        **mean_of(episodes),
        "traffic_seeds": list(seeds),
        "episodes": episodes,
        "scenario": played.scenario,
        "overrides": list(overrides) or [f"{key} (changed since training)" for key in changed],
        "policy": policy,
        "held_out_demand": played.held_out_demand or played.scenario != record["scenario"] or _replaces_demand(changed),
    }
    with folder.tests_file.open("ab") as file:
        file.write(encode(row))
    return row


def _replaces_demand(changed: Sequence[str]) -> bool:
    return any(key.endswith("route_files") for key in changed)


def _settings(folder: RunFolder, overrides: Sequence[str]) -> Settings:
    folder.record()
    config = folder.config()
    if overrides:
        from tlcrl.composition import override_env  # Hydra takes a while to import

        config["env"] = override_env(config["env"], overrides)
    return resolve(config)


def _load(folder: RunFolder, settings: Settings, step: int | None) -> tuple[Environment, Callable[[int], Controller]]:
    rng = functools.partial(stream, settings.options.seed, "evaluation")
    if not settings.learns:
        env = make_environment(settings)
        return env, lambda seed: baseline_controller(settings.agent, env, rng(seed))
    import torch

    from tlcrl.runs.policy import Policy, greedy

    torch.set_num_threads(1)
    policy = Policy.load(folder.path, step)
    if step is None and policy.content["origin"]["step"] != folder.status().get("env_step"):
        raise UserError(f"{folder.path} has no final policy, as it has not finished its raised budget")
    env = make_environment(settings, policy.source)
    try:
        policy.check_fit(env.views, env.actions, settings.config["env"])
    except UserError as error:
        env.close()
        raise UserError(f"{folder.path.name} cannot be played here: {error}") from None
    q = policy.q_function(env.views, max(map(len, env.actions)))
    return env, lambda seed: greedy(q, env.views, rng(seed))


def _evaluate_one(arguments: Arguments, overrides: Sequence[str], run: Path) -> Row:
    output = arguments.sumo_output
    if output and arguments.out:
        output /= run.relative_to(arguments.out)
    return evaluate(run, tuple(dict.fromkeys(arguments.seeds)), arguments.policy, overrides, output)


def _attempt(arguments: Arguments, overrides: Sequence[str], run: Path) -> Row | str:
    try:
        return _evaluate_one(arguments, overrides, run)
    except UserError as error:
        return str(error)


def _show(results: dict[Path, Row | str]) -> None:
    rows = {run: row for run, row in results.items() if not isinstance(row, str)}
    columns = [name for name in _SHOWN if any(name in row for row in rows.values())]
    table = Table("run", "scenario", *columns, box=None)
    for run, row in rows.items():
        table.add_row(Text(run.name), Text(row["scenario"]), *(f"{row[c]:.2f}" if c in row else "" for c in columns))
    console = Console(width=max(Console().width, 160), highlight=False, markup=False)
    if rows:
        console.print(table)
    if not all(row["held_out_demand"] for row in rows.values()):
        console.print("These are the trips that training used, with other drivers. env.eval_route_files gives others.")
    for run, result in results.items():
        if isinstance(result, str):
            console.print(f"{run.name} was not evaluated: {result}")
