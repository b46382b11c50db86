"""Play trained policies on test traffic.

tlcrl evaluate run=RUN [seeds=[2,3,4]] [policy=STEP] [sumo_output=DIR] [env.KEY=VALUE ...]
tlcrl evaluate [out=DIR] ...     every finished run below DIR (default runs), for `tlcrl figures`

seeds        SUMO seeds; those below 100 are used by neither training nor periodic evaluation
policy       a step at which the run kept its policy (policy_every=N), in place of the final one
sumo_output  keeps SUMO's tripinfo-<seed>.xml, signals-<seed>.xml and statistics-<seed>.xml
env.*        other traffic or, for abstraction=movement, another network; env=NAME takes another preset
--config-dir the folder with your own `_target_` modules, if the run used any

Results are added to the run's tests.jsonl.
"""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated

from pydantic import Field
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tlcrl.commands.arguments import parse_with_env
from tlcrl.config.schema import Whole, checked
from tlcrl.errors import UserError
from tlcrl.machine import usable_cores
from tlcrl.runs.evaluation import Played, play, record_test
from tlcrl.store.folder import find_runs
from tlcrl.store.rows import Row

_SHOWN = ("return", "delay", "delay_p95", "delay_max", "collisions", "teleports")
_DEMAND = {
    "same": "the trips that training used, with other drivers",
    "overlapping": "not the same demand as in training, but training met most of these trips",
    "unknown": "the run's files have changed since training, which may have met these trips",
}


@checked
class Arguments:
    run: Path | None = None
    out: Path | None = None
    seeds: Annotated[tuple[Annotated[Whole, Field(lt=2**31)], ...], Field(min_length=1)] = (2, 3, 4)
    policy: Whole | None = None
    sumo_output: Path | None = None

    @property
    def folder(self) -> Path:
        return (self.out or Path("runs")).expanduser()

    def output_of(self, run: Path) -> Path | None:
        output = self.sumo_output and self.sumo_output.expanduser()
        return output / run.relative_to(self.folder) if output and not self.run else output


def main(argv: list[str]) -> int:
    arguments, overrides = parse_with_env(Arguments, argv)
    if arguments.run and arguments.out:
        raise UserError("Name what to evaluate: either run=RUN_FOLDER, or out=DIR for all runs below it")
    runs = [arguments.run.expanduser()] if arguments.run else [run.path for run in find_runs(arguments.folder)]
    if not runs:
        raise UserError(f"There are no runs below {arguments.folder}. Train some with `tlcrl train`.")
    results = _evaluate(arguments, overrides, runs)
    if arguments.run and isinstance(fault := results[runs[0]], str):
        raise UserError(fault)
    _show(results)
    return int(any(isinstance(result, str) for result in results.values()))


def _evaluate(arguments: Arguments, overrides: Sequence[str], runs: Sequence[Path]) -> dict[Path, Row | str]:
    """Each run's result, or what kept it from being played. Few runs have their seeds spread over the cores."""
    seeds, cores = tuple(dict.fromkeys(arguments.seeds)), usable_cores()
    batches = [seeds] if len(runs) >= 2 * cores else [(seed,) for seed in seeds]
    results: dict[Path, Row | str] = {}
    with ProcessPoolExecutor(min(len(runs) * len(batches), cores), multiprocessing.get_context("fork")) as pool:
        parts = {
            run: [
                pool.submit(play, run, batch, arguments.policy, overrides, arguments.output_of(run))
                for batch in batches
            ]
            for run in runs
        }
        for run, futures in parts.items():
            try:
                played = [future.result() for future in futures]
                whole = Played({seed: row for part in played for seed, row in part.episodes.items()}, played[0].step)
                results[run] = record_test(run, whole, arguments.policy, overrides)
            except UserError as error:
                results[run] = str(error)
    return results


def _show(results: dict[Path, Row | str]) -> None:
    rows = {run: row for run, row in results.items() if not isinstance(row, str)}
    columns = [name for name in _SHOWN if any(name in row for row in rows.values())]
    table = Table("run", "scenario", *columns, box=None)
    for run, row in rows.items():
        table.add_row(Text(run.name), Text(row["scenario"]), *(f"{row[c]:.2f}" if c in row else "" for c in columns))
    console = Console(width=max(Console().width, 160), highlight=False, markup=False, soft_wrap=True)
    if rows:
        console.print(table, soft_wrap=False)
    for relation, words in _DEMAND.items():
        if seen := ", ".join(sorted({row["scenario"] for row in rows.values() if row["demand"] == relation})):
            console.print(f"{seen}: {words}. env.eval_route_files gives others.")
    for run, result in results.items():
        if isinstance(result, str):
            console.print(f"{run.name} was not evaluated: {result}")
