"""Which process or SLURM job a run was handed to, and so what state it is really in."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from tlcrl.errors import DamagedError, UserError
from tlcrl.launch import scheduler
from tlcrl.store.folder import RunFolder, find_runs
from tlcrl.store.progress import Status, divergence

# A run is named after its source's policy. Until that is trained, the run has a stand-in in this folder.
WAITING = ".waiting"
ACTIVE = ("queued", "running")
Owner = dict[str, Any]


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
    # queued, running, stopped, done, failed, damaged, or omitted for a target whose source ended too early
    state: str
    note: str
    status: Status
    owner: Owner
    settings: dict[str, Any] = field(default_factory=dict)


class Census:
    """One look at many runs, which asks SLURM once for each user."""

    def __init__(self) -> None:
        self.slurm_error: str | None = None
        self._queues: dict[int, dict[str, tuple[str, str]]] = {}

    def job(self, owner: Owner) -> tuple[str, str] | None:
        """The state and the reason for waiting of the owner's job, if SLURM confirms that it has not ended."""
        if "job_id" not in owner:
            return None
        if owner["uid"] not in self._queues:
            try:
                self._queues[owner["uid"]] = scheduler.queue(owner["uid"])
            except scheduler.SlurmError as error:
                self._queues[owner["uid"]], self.slurm_error = {}, str(error)
        return self._queues[owner["uid"]].get(owner["job_id"])

    def below(self, root: Path) -> list[Run]:
        folders = find_runs(root)
        outs = sorted({folder.path.parent for folder in folders if folder.path != root})
        folders += [RunFolder(path) for out in outs for path in sorted((out / WAITING).glob("*"))]
        if not folders:
            raise UserError(
                f"There are no runs in {root}. Start one with `tlcrl train`, or name a folder with out=DIR."
            )
        return [run for run in self.look_at(folders) if run.state != "omitted"]

    def look_at(self, folders: Sequence[RunFolder]) -> list[Run]:
        return list({run.folder: run for run in map(self.observe, folders)}.values())

    def observe(self, folder: RunFolder) -> Run:
        try:
            return self._observe(folder)
        except DamagedError as fault:
            return Run(folder, "damaged", str(fault), {}, {})

    def _observe(self, folder: RunFolder) -> Run:
        status = folder.status()
        if status.get("became"):
            return self.observe(RunFolder(folder.path.parents[1] / status["became"]))
        state, note = status["state"], status.get("error") or status.get("note") or ""
        settings = folder.record()["settings"] if folder.exists() else {}
        try:
            owner = folder.owner()
        except DamagedError as fault:
            if state not in ("done", "failed"):
                raise
            owner, note = {}, note or str(fault)
        if state == "done":
            folder.check_sizes(status)
            note = divergence(status, settings) or note
        if state in ("done", "failed", "omitted"):
            return Run(folder, state, note, status, owner, settings)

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
        elif state == "running" and owner:
            state, note = "failed", "it ended without a report: killed, or the disk is full"
        else:
            state = "stopped"
        return Run(folder, state, note, status, owner, settings)

    def _place(self, owner: Owner) -> tuple[str, str] | None:
        """The owner's state and reason for waiting, as SLURM words them, or None if it is gone."""
        if "job_id" in owner:
            return self.job(owner) or (("UNKNOWN", "") if self.slurm_error else None)
        return ("RUNNING", "") if process_of(owner) else None
