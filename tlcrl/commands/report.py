"""Compare controllers with a network's own plan: is one better, for whom, and when does it fail?

tlcrl report env.sumocfg=FILE into=DIR            the plan, actuated, max_pressure and pretrained
tlcrl report env.sumocfg=FILE run=RUN into=DIR    and a run, or several as run=[A,B]
tlcrl report run=RUN into=DIR                     on the scenario that the run was trained on

into         gets report.html, its tables as CSV, and summary.json (default: report)
seeds        SUMO seeds, [2,3,4] by default
agents       the controllers that need no run, such as agents=[actuated,webster]; the plan is always played
stress=false leaves out other demand, the closed lane and the dead sensors, which are five sixths of the work
occupancy    people per vehicle by class, such as occupancy={bus:40,passenger:1.1}
sumo_output  keeps SUMO's files in DIR/<controller>/<condition>
env.*        any key of the scenario, for all controllers alike
sensors      perfect, loops, camera or connected, and their keys; a run has its own unless they are named
--config-dir the folder with your own configs and `_target_` modules
"""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from sumolib.net.lane import SUMO_VEHICLE_CLASSES

from tlcrl.atomic import writing
from tlcrl.commands.arguments import TEST_SEEDS, Seeds, parse_with_env
from tlcrl.config.overrides import read_overrides, single_values
from tlcrl.config.schema import NonNegative, checked
from tlcrl.errors import UserError
from tlcrl.report import page
from tlcrl.report.comparison import Comparison, contenders_of, play_all, survey
from tlcrl.report.travellers import OCCUPANCY

_SCENARIO_KEYS = ("env=", "env.sumocfg=", "env.net_file=")


def _by_class(text: str) -> Any:
    people = single_values(read_overrides([f"occupancy={text}"]))["occupancy"]
    if not isinstance(people, dict):
        raise ValueError("should be a mapping such as {bus:40}; the shell needs quotes around it")
    if unknown := people.keys() - SUMO_VEHICLE_CLASSES:
        raise ValueError(f"{min(unknown)} is not one of SUMO's vehicle classes, such as {', '.join(OCCUPANCY)}")
    return people


@checked
class Arguments:
    into: Path = Path("report")
    run: tuple[Path, ...] = ()
    seeds: Seeds = TEST_SEEDS
    agents: tuple[str, ...] | None = None
    stress: bool = True
    occupancy: Annotated[dict[str, NonNegative], BeforeValidator(_by_class)] | None = None
    sumo_output: Path | None = None
    config_dir: Path | None = None


def main(argv: list[str]) -> int:
    arguments, overrides = parse_with_env(Arguments, argv, ("env", "sensors"))
    if not arguments.run and not any(override.startswith(_SCENARIO_KEYS) for override in overrides):
        raise UserError("Name what to report on: env.sumocfg=FILE, or run=RUN for the scenario of that run")
    runs, folder = [run.expanduser() for run in arguments.run], arguments.into.expanduser()
    contenders = contenders_of(runs, arguments.agents, overrides, arguments.config_dir)
    comparison = survey(contenders, arguments.seeds, OCCUPANCY | (arguments.occupancy or {}))
    keep = arguments.sumo_output and arguments.sumo_output.expanduser()
    for place in filter(None, (folder, keep)):  # before minutes of simulation, and not after
        with writing(place):
            place.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=place).close()
    _play(comparison, arguments.stress, keep)
    typed = [
        word.replace("config_dir=", "--config-dir=", 1) if word.startswith("config_dir=") else word for word in argv
    ]
    for verdict in page.write(comparison, shlex.join(["tlcrl", "report", *typed]), folder):
        print(verdict, end="\n\n")
    print(*comparison.faults, f"Wrote {folder / 'report.html'}", sep="\n")
    return 0


def _play(comparison: Comparison, stress: bool, keep: Path | None) -> None:
    bar = Progress("Episodes", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=Console(stderr=True))
    task = bar.add_task("")

    def show(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()  # no sooner, as it runs a thread, and the workers are forks

    try:
        play_all(comparison, stress, keep, show)
    finally:
        bar.stop()
