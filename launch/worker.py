"""Trains the run that the planner left in a folder, wherever that happens."""

import sys
from collections.abc import Callable
from pathlib import Path

from tlcrl.config.settings import resolve
from tlcrl.errors import UserError, in_words
from tlcrl.runs.identity import folder_of, identify, with_kept_inputs
from tlcrl.runs.job import run_registered
from tlcrl.runs.registration import register
from tlcrl.store.folder import RunBusyError, RunFolder
from tlcrl.store.progress import finishes


def work(folder: RunFolder, should_stop: Callable[[], bool]) -> None:
    """Whatever goes wrong is in the run's status before it is raised."""
    try:
        if source_of(folder):
            if not (claimed := _claim(folder)):
                return
            folder = claimed
        run_registered(folder, should_stop)
    except RunBusyError:
        pass  # the status is the other process's to write
    except Exception as error:
        fail(folder, in_words(error))
        raise


def fail(folder: RunFolder, reason: str) -> None:
    if folder.status_or_estimate()["state"] not in ("failed", "done") and not folder.is_locked():
        try:
            folder.report(state="failed", error=reason)
        except UserError as error:  # a full disk; without an owner, the run does not pass for a running one
            print(f"{folder.path.name} failed, which cannot be written down. {error}", file=sys.stderr)
            folder.disown()


def source_of(folder: RunFolder) -> RunFolder | None:
    """The run that a stand-in waits for."""
    path = folder.status_or_estimate().get("waits_for")
    return RunFolder(Path(path)) if path else None


def source_policy(source: RunFolder, step: int | None) -> Path | None:
    """What `source=` is for a finished run's policy at `step`; None if the run ended before that."""
    last = finishes(source.status())[-1]["env_step"]
    if step is None or step == last:
        return source.path
    return source.policy_file(step) if step < last else None


def _claim(stand_in: RunFolder) -> RunFolder | None:
    """Replace a stand-in by the run itself, now that its source should be finished."""
    status, out = stand_in.status(), stand_in.path.parents[1]
    if status.get("became"):  # the job was requeued
        return RunFolder(out / status["became"])
    source = RunFolder(Path(status["waits_for"]))
    if source.status()["state"] != "done":
        raise UserError(f"its source, {source.path.name}, did not finish")
    if not (policy := source_policy(source, status["source_step"])):
        stand_in.report(state="omitted", note=f"its source ended before step {status['source_step']:,}")
        return None

    settings = with_kept_inputs(resolve(stand_in.config() | {"source": str(policy)}), stand_in, out)
    identity = identify(settings).named_with(status["words"])
    folder = folder_of(settings, identity)
    folder.create()
    try:
        with folder.locked():
            for study in stand_in.studies():
                folder.enrol(study)
            if (verdict := register(settings, identity, folder)) != "skip":
                folder.hand_over(**stand_in.owner())
    except RunBusyError:
        stand_in.report(became=folder.path.name)
        raise
    stand_in.report(became=folder.path.name)
    return None if verdict == "skip" else folder
