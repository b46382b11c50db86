"""Which process or SLURM job a run was handed to, and so what state it is really in."""

import functools
import json
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from tlcrl.errors import UserError
from tlcrl.launch import scheduler
from tlcrl.runs.atomic import write_json
from tlcrl.runs.folder import RunFolder, find_runs

# A run is named after its source's policy. Until that is trained, the run has a stand-in in this folder.
WAITING = ".waiting"
ACTIVE = ("queued", "running")
Owner = dict[str, Any]


def hand_over(folder: RunFolder, **owner: Any) -> None:
    """Kept apart from status.json, which a job may be writing by the time its id is known."""
    write_json(folder.path / "launch.json", owner, durable=False)


def owner_of(folder: RunFolder) -> Owner:
    file = folder.path / "launch.json"
    return json.loads(file.read_bytes()) if file.exists() else {}


def this_process() -> Owner:
    process = psutil.Process()
    return {"host": socket.gethostname(), "pid": process.pid, "started": process.create_time()}


def process_of(owner: Owner) -> psutil.Process | None:
    """The owner, if it is a live process on this machine. Its start time tells it from a later one with its pid."""
    if owner.get("host") != socket.gethostname():
        return None
    try:
        process = psutil.Process(owner["pid"])
        is_it = abs(process.create_time() - owner["started"]) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return None
    return process if is_it else None


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    state: str  # queued, running, stopped, done, failed, or omitted for a target whose source ended too early
    note: str
    status: dict[str, Any]
    owner: Owner


class Census:
    """One look at many runs, which asks SLURM at most once."""

    def __init__(self) -> None:
        self.slurm_error: str | None = None

    @functools.cached_property
    def queue(self) -> dict[str, tuple[str, str]]:
        try:
            return scheduler.queue()
        except scheduler.SlurmError as error:
            self.slurm_error = str(error)
            return {}

    def below(self, root: Path) -> list[Run]:
        folders = find_runs(root)
        outs = sorted({folder.path.parent for folder in folders if folder.path != root})
        folders += [RunFolder(path) for out in outs for path in sorted((out / WAITING).glob("*"))]
        if not folders:
            raise UserError(
                f"There are no runs in {root}. Start one with `tlcrl train`, or name a folder with out=DIR."
            )
        return [run for run in self.look_at(folders) if run.state != "omitted"]

    def look_at(self, folders: list[RunFolder]) -> list[Run]:
        return list({run.folder: run for run in map(self.observe, folders)}.values())

    def observe(self, folder: RunFolder) -> Run:
        status, owner = folder.status(), owner_of(folder)
        if status.get("became"):
            return self.observe(RunFolder(folder.path.parents[1] / status["became"]))
        state, note = status["state"], status.get("error") or status.get("note") or ""
        if state in ("done", "failed", "omitted"):
            return Run(folder, state, note, status, owner)

        if place := self._place(owner):
            slurm_state, reason = place
            if slurm_state == "PENDING":
                state, note = "queued", f"SLURM: {reason}"
            elif state == "stopped" and "job_id" in owner and not owner.get("cancelled"):
                state = "queued"  # it is about to be requeued, or has only just started again
        elif folder.is_locked():
            state = "running"
        elif folder.status() != status:  # it ended while we looked
            return self.observe(folder)
        elif owner.get("cancelled"):
            state, note = "stopped", "cancelled"
        elif "job_id" in owner:
            state, note = "failed", "its job left SLURM's queue: cancelled, out of time or memory, or its node failed"
        elif state == "running":
            state, note = "failed", "its process was killed"
        else:
            state = "stopped"
        return Run(folder, state, note, status, owner)

    def _place(self, owner: Owner) -> tuple[str, str] | None:
        """The owner's state and reason for waiting, as SLURM words them, or None if it is gone."""
        if "job_id" in owner:
            return self.queue.get(owner["job_id"]) or (("UNKNOWN", "") if self.slurm_error else None)
        return ("RUNNING", "") if process_of(owner) else None
