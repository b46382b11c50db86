"""Play trained policies, or controllers that need no training, on test traffic.

tlcrl evaluate run=RUN [seeds=[2,3,4]] [policy=STEP] [sumo_output=DIR] [env.KEY=VALUE ...]
tlcrl evaluate [out=DIR] ...                          every finished run below DIR (default runs), for `tlcrl figures`
tlcrl evaluate agent=actuated env.sumocfg=FILE ...    any agent that does not learn, with no run
tlcrl evaluate -m agent=actuated,max_pressure env.scale=1.0,1.2 ...    every combination; with runs too

seeds        SUMO seeds; those below 100 are used by neither training nor periodic evaluation
policy       a step at which the run kept its policy (policy_every=N), in place of the final one
sumo_output  keeps SUMO's tripinfo-<seed>.xml, signals-<seed>.xml and statistics-<seed>.xml
plan=false   does not play the network's own plan for comparison
env.*        other traffic or, for abstraction=movement, another network; env=NAME takes another preset
sensors      perfect, loops, camera or connected, and their keys; a run has its own unless they are named
--config-dir the folder with your own configs and `_target_` modules

A run's results are added to its tests.jsonl.
"""

import re
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tlcrl.commands.arguments import TEST_SEEDS, Seeds, group_of, parse_with_env
from tlcrl.config.identity import identity_of
from tlcrl.config.schema import Whole, checked
from tlcrl.errors import UserError
from tlcrl.machine import usable_cores
from tlcrl.runs.evaluation import Played, play, record_test
from tlcrl.runs.loop import mean_of
from tlcrl.runs.trial import Trial, all_cores, traffic_of
from tlcrl.store.folder import find_runs
from tlcrl.store.rows import Row
from tlcrl.traffic.scenarios.files import clock

_SWEEP = {"-m", "--multirun"}
_OF_AN_AGENT = ("agent", "reward")
_COLUMNS = {
    **dict.fromkeys(("return", "delay", "worst_episode"), "{:.2f}"),
    "vs_plan": "{:+.1%}",
    **dict.fromkeys(("delay_p95", "delay_max", "collisions", "teleports"), "{:.2f}"),
    "locks": "{:.0f}",
}
_MOST_LOCKS = 10
_LONGEST_FOLDER = 200
_DEMAND = {
    "same": "the trips that training used, with other drivers",
    "overlapping": "not the same demand as in training, but training met most of these trips",
    "unknown": "the run's files have changed since training, which may have met these trips",
}


@checked
class Arguments:
    run: Path | None = None
    out: Path | None = None
    seeds: Seeds = TEST_SEEDS
    policy: Whole | None = None
    sumo_output: Path | None = None
    plan: bool = True
    config_dir: Path | None = None

    @property
    def folder(self) -> Path:
        return (self.out or Path("runs")).expanduser()


@dataclass
class _Line:
    """One line of the printout, which is filled in as far as it gets."""

    trial: Trial
    swept: list[str]
    output: Path | None
    name: str = ""
    scenario: str = ""
    traffic: str | None = None  # None if it is not compared with the plan
    is_plan: bool = False
    cells: Row = field(default_factory=dict)
    locks: list[Row] = field(default_factory=list)
    fault: str | None = None

    @property
    def label(self) -> str:
        return " ".join([self.name, *self.swept])


def main(argv: list[str]) -> int:
    keys = [argument for argument in argv if argument not in _SWEEP]
    arguments, overrides = parse_with_env(Arguments, keys, ("env", "sensors", *_OF_AN_AGENT))
    lines = _lines(arguments, overrides, sweeps=len(keys) < len(argv))
    for line in lines:
        try:
            _prepare(line, arguments.plan)
        except UserError as error:
            if arguments.run or not line.trial.run:
                raise
            line.fault = str(error)
    _play([line for line in lines if not line.fault], arguments.seeds)
    if len(lines) == 1 and lines[0].fault and (arguments.run or not lines[0].trial.run):
        raise UserError(lines[0].fault)
    _show(lines)
    return int(any(line.fault for line in lines))


def _lines(arguments: Arguments, overrides: Sequence[str], sweeps: bool) -> list[_Line]:
    runs, jobs = _runs(arguments, overrides), [tuple(overrides)]
    if sweeps:
        from tlcrl.composition import without_foreign_keys  # Hydra takes a while to import
        from tlcrl.config.overrides import combinations

        jobs = combinations(overrides)
        if not runs or any(override.startswith("sensors=") for override in overrides):
            jobs = without_foreign_keys(jobs, arguments.config_dir)
    lines = []
    for run in [*runs] if runs else (None,):
        for number, job in enumerate(jobs):
            swept = [override for override in job if not all(override in other for other in jobs)]
            if output := arguments.sumo_output and arguments.sumo_output.expanduser():
                output /= run.relative_to(arguments.folder) if run and not arguments.run else ""
                output /= _folder_name(number, swept) if len(jobs) > 1 else ""
            trial = Trial(job, run, arguments.policy, arguments.config_dir)
            beside_name = [override for override in swept if not override.startswith("agent=")]
            lines.append(_Line(trial, beside_name, output, run.name if run else ""))
    return lines


def _runs(arguments: Arguments, overrides: Sequence[str]) -> list[Path]:
    """None if an agent is played instead."""
    names_agent = any(override.startswith("agent=") for override in overrides)
    if bool(arguments.run) + bool(arguments.out) + names_agent > 1:
        raise UserError("Name what to evaluate: either run=RUN_FOLDER, or out=DIR for all runs below it, or agent=NAME")
    if names_agent:
        if arguments.policy is not None:
            raise UserError(f"policy={arguments.policy}: only a run has kept policies. Name one with run=RUN.")
        return []
    if misplaced := [override for override in overrides if group_of(override) in _OF_AN_AGENT]:
        raise UserError(f"{misplaced[0]}: a run keeps its own agent and reward. To play a rule, add agent=NAME.")
    runs = [arguments.run.expanduser()] if arguments.run else [run.path for run in find_runs(arguments.folder)]
    if not runs:
        raise UserError(
            f"There are no runs below {arguments.folder}. Train some with `tlcrl train`, or add agent=NAME."
        )
    return runs


def _folder_name(number: int, swept: Sequence[str]) -> str:
    """The number keeps apart values that differ only in characters which a folder's name should not have."""
    words = re.sub(r"[^\w.=+-]+", "_", "-".join([str(number), *swept]), flags=re.ASCII)
    return words[:_LONGEST_FOLDER]


def _prepare(line: _Line, compares: bool) -> None:
    settings = line.trial.settings()
    line.name = line.name or settings.config["agent"]["name"]
    line.scenario = identity_of(settings, None).scenario
    line.is_plan = settings.config["agent"]["_target_"] == "builtin:agent.plan"
    if compares and getattr(settings.env, "is_traffic", False):
        line.traffic = traffic_of(settings)


def _play(lines: Sequence[_Line], seeds: Sequence[int]) -> None:
    """Few lines have their seeds spread over the cores. The plan is played once for each traffic."""
    batches = [seeds] if len(lines) >= 2 * usable_cores() else [(seed,) for seed in seeds]
    with all_cores(2 * len(lines) * len(batches)) as pool:

        def submit(trial: Trial, output: Path | None = None) -> list[Future[Played]]:
            return [pool.submit(play, trial, batch, output) for batch in batches]

        parts = [(line, submit(line.trial, line.output)) for line in lines]
        plans = {line.traffic: futures for line, futures in parts if line.is_plan}
        for line in lines:
            if line.traffic and line.traffic not in plans:
                plans[line.traffic] = submit(line.trial.beside("plan"))
        for line, futures in parts:
            try:
                _fill(line, Played.joined(future.result() for future in futures))
                if line.traffic:
                    _compare(line, Played.joined(future.result() for future in plans[line.traffic]))
            except UserError as error:
                line.fault = f"the plan could not be played beside it: {error}" if line.cells else str(error)


def _fill(line: _Line, played: Played) -> None:
    episodes = list(played.episodes.values())
    line.cells = record_test(line.trial, played) if line.trial.run else mean_of(episodes)
    line.locks = played.locks
    if "delay" in line.cells:
        line.cells |= {"worst_episode": max(episode["delay"] for episode in episodes), "locks": len(played.locks)}


def _compare(line: _Line, plan: Played) -> None:
    if delay := mean_of(list(plan.episodes.values()))["delay"]:
        line.cells["vs_plan"] = line.cells["delay"] / delay - 1


def _show(lines: Sequence[_Line]) -> None:
    played = [line for line in lines if line.cells]
    columns = [name for name in _COLUMNS if any(name in line.cells for line in played)]
    table = Table("run" if lines[0].trial.run else "agent", "scenario", *columns, box=None)
    for line in played:
        cells = (_COLUMNS[name].format(line.cells[name]) if name in line.cells else "" for name in columns)
        table.add_row(Text(line.label), Text(line.scenario), *cells)
    widest = max((len(line.label) + len(line.scenario) for line in played), default=0)
    console = Console(width=max(Console().width, widest + 120), highlight=False, markup=False, soft_wrap=True)
    if played:
        console.print(table, soft_wrap=False)
    for line in played:
        for lock in line.locks[:_MOST_LOCKS]:
            console.print(
                f"{line.label}, seed {lock['seed']}: {lock['vehicles']} vehicles locked at {clock(lock['time'])} "
                f"({lock['time']:g} s), at junction {lock['junction']} "
                f"(x {lock['position'][0]:.0f}, y {lock['position'][1]:.0f})"
            )
        if len(line.locks) > _MOST_LOCKS:
            console.print(f"{line.label}: and {len(line.locks) - _MOST_LOCKS} more locks")
    for relation, words in _DEMAND.items():
        if seen := ", ".join(sorted({line.scenario for line in played if line.cells.get("demand") == relation})):
            console.print(f"{seen}: {words}. env.eval_route_files gives others.")
    for line in lines:
        if line.fault:
            console.print(f"{line.label}{':' if line.cells else ' was not evaluated:'} {line.fault}")
