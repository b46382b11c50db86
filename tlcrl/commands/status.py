"""usage: tlcrl status [out=DIR] [state=failed,running]

Each run below DIR (default: runs): queued, running, stopped, done, failed or damaged, with its progress, its result or
error, its SLURM job and its log.
"""

from pathlib import Path
from typing import Literal

from tlcrl.commands.arguments import parse
from tlcrl.config.schema import checked
from tlcrl.launch import report
from tlcrl.launch.ownership import Census


@checked
class Arguments:
    out: Path = Path("runs")
    state: tuple[Literal["queued", "running", "stopped", "done", "failed", "damaged"], ...] = ()


def main(argv: list[str]) -> int:
    arguments, census = parse(Arguments, argv), Census()
    runs = census.below(arguments.out.expanduser())
    if shown := [run for run in runs if not arguments.state or run.state in arguments.state]:
        print(report.table(shown, all_logs=True))
    left = report.seconds_left(runs)
    print(report.tally(runs) + (f"; about {report.duration(left)} left." if left else "."))
    if census.slurm_error:
        print(f"SLURM could not be asked, so its jobs are shown as they last reported: {census.slurm_error}")
    return 0
