"""From the jobs of a command to finished runs: plan, launch, report."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from tlcrl.errors import UserError
from tlcrl.launch import report
from tlcrl.launch.dry_run import estimate
from tlcrl.launch.ownership import Census, Run
from tlcrl.launch.plan import Fill, Job, Plan, make_plan
from tlcrl.launch.study import Point
from tlcrl.store.progress import finishes

_VERDICTS = {
    "new": "new",
    "wait": "after their sources",
    "resume": "resumed",
    "retry": "retried after failing",
    "extend": "extended to a larger budget",
    "mend": "mended from their checkpoints",
    "restart": "set aside and restarted",
    "skip": "skipped as finished",
    "busy": "already queued or running",
    "damaged": "damaged",
}


class Launcher(Protocol):
    def prepare(self, out: Path) -> None:
        """Called before the jobs are planned."""

    def check(self, jobs: Sequence[Job]) -> None:
        """Raise UserError if the jobs cannot run here."""

    def launch(self, jobs: Sequence[Job]) -> int | None:
        """Run the jobs that are due. None means that they have ended, 0 that they go on, and more is a signal."""


def plan(
    fill: Fill, points: Sequence[Point], launcher: Launcher, typed: Collection[str], searched: Collection[str] = ()
) -> Plan:
    """Check the jobs, and say what will become of them. `typed` and `searched` are as in `make_plan`."""
    launcher.prepare(Path(str(fill(points[0].values)[0]["out"])).expanduser().resolve())
    planned = make_plan(fill, points, typed, searched)
    if due := [job for job in planned.jobs if job.is_due]:
        launcher.check(due)
    for line in (*planned.notes, _summary(planned.jobs)):
        print(line, flush=True)
    return planned


def carry_out(planned: Plan, launcher: Launcher, *, dry_run: bool = False) -> int:
    """Gives the exit code."""
    if dry_run:
        print(estimate([job for job in planned.jobs if job.is_due]))
        return 0
    for job in planned.jobs:
        try:
            job.enqueue()
        except OSError as error:
            raise UserError(f"out={job.settings.options.out}: cannot be written ({error})") from error
    if (signal := launcher.launch(planned.jobs)) == 0:
        return int(any(job.verdict == "damaged" for job in planned.jobs))

    census = Census()
    runs = list({run.folder: run for job in planned.jobs for run in [_outcome(job, census)]}.values())
    print(f"\n{report.table(runs)}\n{report.tally(runs)}.")
    if all(run.state in ("done", "omitted") for run in runs):
        return 0
    if any(run.state in ("stopped", "failed") for run in runs):
        print("The same command again carries on with those that are not done.")
    return 128 + signal if signal else 1


def _summary(jobs: Sequence[Job]) -> str:
    counts = Counter(job.verdict for job in jobs)
    parts = ", ".join(f"{counts[verdict]} {words}" for verdict, words in _VERDICTS.items() if counts[verdict])
    lines = [f"{report.plural(len(jobs), 'run')}{f' in {jobs[0].settings.options.out}: {parts}' if jobs else ''}."]
    lines += [
        f"  {_VERDICTS[job.verdict]}: {job.fault or job.folder.path.name}"
        for job in jobs
        if job.verdict not in ("new", "wait")
    ]
    return "\n".join(lines)


def _outcome(job: Job, census: Census) -> Run:
    """As far as this command is concerned. A run that has finished its budget may have gone on towards a larger."""
    run = census.observe(job.folder)
    if job.verdict == "damaged":
        return replace(run, state="damaged", note=job.fault)
    if job.verdict == "skip" and run.state not in ("done", "damaged"):
        note = f"it has since gone on to episode {run.status['episode']}, which a larger budget continues"
        return replace(run, state="done", note=note, status=finishes(run.status)[-1])
    return run
