"""usage: tlcrl cancel [out=DIR] [study=NAME]

Stops the queued and running runs below DIR (default: runs), on SLURM or on this machine. Running ones save a
checkpoint first, and the training command resumes them. `study` picks one study's runs. A job or a local sweep
stops as a whole, with all the runs that it holds.
"""

import contextlib
import time
from pathlib import Path

import psutil

from tlcrl.commands.arguments import parse
from tlcrl.config.schema import checked
from tlcrl.errors import UserError
from tlcrl.launch import report, scheduler
from tlcrl.launch.ownership import ACTIVE, Census, process_of

_PATIENCE = 60  # seconds; SLURM kills a job 30 s after telling it to stop


@checked
class Arguments:
    out: Path = Path("runs")
    study: str | None = None


def main(argv: list[str]) -> int:
    arguments, census = parse(Arguments, argv), Census()
    found = census.below(arguments.out.expanduser())
    runs = [run for run in found if run.state in ACTIVE and arguments.study in (None, *run.folder.studies())]
    for run in found:
        if run.state == "damaged":
            print(f"{run.folder.path.name} is left alone: {run.note}")
    if census.slurm_error:
        raise UserError(f"Nothing was cancelled, as SLURM does not answer: {census.slurm_error}")
    if not runs:
        print("No run is queued or running.")
        return 0

    for run in runs:
        run.folder.hand_over(**run.owner | {"cancelled": True})
    jobs = {run.owner["job_id"] for run in runs if "job_id" in run.owner}
    # Waiting jobs go first, or they would start in the places that the others leave.
    waiting = {run.owner["job_id"] for run in runs if (job := census.job(run.owner)) and job[0] == "PENDING"}
    for batch in filter(None, (waiting, jobs - waiting)):
        scheduler.ask("scancel", "--quiet", *sorted(batch, reverse=True))
    for process in filter(None, {process_of(run.owner) for run in runs}):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()

    deadline = time.monotonic() + _PATIENCE
    while True:
        runs = Census().look_at([run.folder for run in runs])
        active = [run for run in runs if run.state in ACTIVE]
        if not active or time.monotonic() > deadline:
            break
        time.sleep(1)
    print(f"{report.tally(runs)}.")
    for run in active:
        print(f"{run.folder.path.name} is still {run.state} on {run.status.get('host', 'another machine')}.")
    return int(bool(active))
