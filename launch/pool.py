"""The local launcher: a process for each run, so that one that crashes or is killed takes no other with it."""

import gc
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil

from tlcrl.config.schema import Count, checked
from tlcrl.errors import UserError
from tlcrl.launch import report
from tlcrl.launch.ownership import ACTIVE, Census, this_process
from tlcrl.launch.plan import Job
from tlcrl.launch.progress import Progress
from tlcrl.launch.stopping import Stop
from tlcrl.launch.worker import fail, source_of, work
from tlcrl.machine import usable_cores
from tlcrl.runs.assembly import choose_device
from tlcrl.store.folder import RunFolder


@checked
class Pool:
    n_jobs: Count | None

    def prepare(self, out: Path) -> None:
        pass

    def check(self, jobs: Sequence[Job]) -> None:
        if any(job.settings.learns and job.settings.options.device == "cuda" for job in jobs):
            choose_device("cuda")
        largest, memory = max(jobs, key=lambda job: job.footprint.memory_bytes), psutil.virtual_memory().total
        if largest.footprint.memory_bytes > memory:
            size = largest.settings.config["agent"].get("replay_size")
            replay = f"agent.replay_size={size}: " if size else ""
            raise UserError(
                f"{replay}{largest.folder.path.name} needs about {report.size(largest.footprint.memory_bytes)} of "
                f"memory, and this machine has {report.size(memory)}. Choose a smaller replay or network."
            )

    def launch(self, jobs: Sequence[Job]) -> int | None:
        """Train until all have ended. Gives the signal that stopped them, if any."""
        folders, owner = [job.folder for job in jobs if job.is_due], this_process()
        by_cores = usable_cores() // max(job.settings.options.cores for job in jobs)
        by_memory = psutil.virtual_memory().available // max(job.footprint.memory_bytes for job in jobs)
        slots = self.n_jobs or max(1, int(min(by_cores, by_memory)))
        with Stop() as stop, Progress(folders) as progress:
            for folder in folders:
                folder.hand_over(**owner, log=str(folder.log_file))
            if folders:
                progress.say(f"Training {min(slots, len(folders))} at a time on this machine.")
            for unstarted in drain(folders, slots, stop, progress.tick):
                unstarted.disown()
        return stop.signal


class InProcess(Pool):
    """For a single run, so that debuggers and profilers see it."""

    def launch(self, jobs: Sequence[Job]) -> int | None:
        (job,) = jobs
        if not job.is_due:
            return None
        with Stop() as stop, Progress([job.folder]) as progress:

            def should_stop() -> bool:
                progress.tick()
                return stop.signal is not None

            try:
                work(job.folder, should_stop)
            except UserError as error:
                print(f"error: {error}", file=sys.stderr)
        return stop.signal


def drain(
    folders: Sequence[RunFolder], slots: int, stop: Stop, tick: Callable[[], None] = lambda: None
) -> list[RunFolder]:
    """Train the runs in order, `slots` at a time and each after its source. Gives those that never started.

    Forking spares each job the seconds that importing torch takes, and fixes the code that it will run.
    """
    pending = {folder: source_of(folder) for folder in folders}
    running: dict[BaseProcess, RunFolder] = {}
    elsewhere = _OthersSources({source for source in pending.values() if source and source not in pending})
    gc.freeze()  # or each job's collections would copy the pages that it shares with us
    try:
        while running or (pending and not stop.signal):
            while len(running) < slots and not stop.signal:
                unfinished = {*pending, *running.values(), *elsewhere.active()}
                ready = (folder for folder, source in pending.items() if source not in unfinished)
                if not (folder := next(ready, None)):
                    break
                del pending[folder]
                process = multiprocessing.get_context("fork").Process(target=_job, args=(folder, stop, os.getpid()))
                process.start()
                running[process] = folder
            if stop.signal:
                for alive in running:
                    alive.terminate()
            wait([alive.sentinel for alive in running], timeout=0.25 * bool(running or pending))
            for ended in [alive for alive in running if alive.exitcode is not None]:
                folder = running.pop(ended)
                if ended.exitcode:
                    fail(Census().observe(folder).folder, _cause_of_death(ended.exitcode))
            tick()
    finally:
        for alive in running:
            alive.terminate()
    return list(pending)


class _OthersSources:
    """Sources that another command, or another job, may still be training."""

    def __init__(self, folders: set[RunFolder]) -> None:
        self._folders, self._due = folders, 0.0

    def active(self) -> set[RunFolder]:
        if self._folders and time.monotonic() > self._due:
            census = Census()
            runs = [run for run in map(census.observe, self._folders) if run.state in ACTIVE]
            self._folders = {run.folder for run in runs}
            self._due = time.monotonic() + (30 if any("job_id" in run.owner for run in runs) else 1)
        return self._folders


def _job(folder: RunFolder, stop: Stop, parent: int) -> None:
    owner = folder.owner()
    if "pid" in owner:  # under SLURM, all output goes to the job's log
        with Path(owner["log"]).open("ab") as log:
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
    work(folder, lambda: stop.signal is not None or os.getppid() != parent)


def _cause_of_death(code: int) -> str:
    if code > 0:
        return f"its process ended with code {code}"
    return f"killed by {signal.Signals(-code).name}" + (", perhaps for want of memory" * (-code == signal.SIGKILL))
