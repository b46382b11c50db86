"""Trains the run that the planner left in a folder, wherever that happens."""

import sys
from collections.abc import Callable
from pathlib import Path

import tlcrl.agents.dqn.learner  # noqa: F401  # now, so that forked jobs get the code that the planner recorded
from tlcrl.config.settings import resolve
from tlcrl.errors import UserError
from tlcrl.launch.ownership import disown, hand_over, owner_of
from tlcrl.runs.identity import folder_of, identify
from tlcrl.runs.job import run
from tlcrl.runs.registration import register
from tlcrl.store.folder import RunBusyError, RunFolder


def work(folder: RunFolder, should_stop: Callable[[], bool]) -> None:
    """Whatever goes wrong is in the run's status before it is raised."""
    try:
        if source_of(folder):
            if not (claimed := _claim(folder)):
                return
            folder = claimed
        settings = resolve(folder.config())
        if identify(settings).name != folder.path.name:
            raise UserError("its input files have changed since it was launched; launch it again")
        run(settings, should_stop)
    except RunBusyError:
        pass  # the status is the other process's to write
    except Exception as error:
        fail(folder, str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}")
        raise


def fail(folder: RunFolder, reason: str) -> None:
    if folder.status()["state"] not in ("failed", "done") and not folder.is_locked():
        try:
            folder.report(state="failed", error=reason)
        except OSError as error:  # a full disk; without an owner, the run does not pass for a running one
            print(f"{folder.path.name} failed, which cannot be written down: {error.strerror}", file=sys.stderr)
            disown(folder)


def source_of(folder: RunFolder) -> RunFolder | None:
    """The run that a stand-in waits for."""
    path = folder.status().get("waits_for")
    return RunFolder(Path(path)) if path else None


def source_policy(source: RunFolder, step: int | None) -> Path | None:
    """What `source=` is for a finished run's policy at `step`; None if the run ended before that."""
    last = source.status()["env_step"]
    if step is None or step == last:
        return source.path
    return source.policy_file(step) if step < last else None


def _claim(stand_in: RunFolder) -> RunFolder | None:
    """Replace a stand-in by the run itself, now that its source should be finished."""
    status = stand_in.status()
    if status.get("became"):  # the job was requeued
        return RunFolder(stand_in.path.parents[1] / status["became"])
    source = RunFolder(Path(status["waits_for"]))
    if source.status()["state"] != "done":
        raise UserError(f"its source, {source.path.name}, did not finish")
    if not (policy := source_policy(source, status["source_step"])):
        stand_in.report(state="omitted", note=f"its source ended before step {status['source_step']:,}")
        return None

    settings = resolve(stand_in.config() | {"source": str(policy)})
    identity = identify(settings)
    folder = folder_of(settings, identity)
    try:
        with folder.locked():
            if register(settings, identity) != "skip":
                hand_over(folder, **owner_of(stand_in))
            for study in stand_in.studies():
                folder.enrol(study)
    except RunBusyError:
        stand_in.report(became=identity.name)
        raise
    stand_in.report(became=identity.name)
    return None if folder.status()["state"] == "done" else folder
