"""Decides what a command means for a run that may already exist, and sets up its folder."""

import shutil
from dataclasses import asdict
from typing import Any, Literal

from tlcrl.atomic import replacing, write_json
from tlcrl.config.settings import Options, Settings
from tlcrl.errors import UserError
from tlcrl.runs.identity import Identity, folder_of
from tlcrl.runs.provenance import differences, fingerprint, versions
from tlcrl.store.folder import FORMAT, RunFolder

Verdict = Literal["new", "resume", "retry", "extend", "restart", "skip"]


def budget_spent(options: Options, episode: int, env_step: int) -> bool:
    return (options.episodes is not None and episode >= options.episodes) or (
        options.steps is not None and env_step >= options.steps
    )


def decide(settings: Settings, identity: Identity) -> Verdict:
    """What `register` would do. Changes nothing, and raises UserError where the user has to choose."""
    folder, options = folder_of(settings, identity), settings.options
    if not folder.exists():
        return "new"
    status = folder.status()
    if _is_untouched(folder):
        return "retry" if status["state"] == "failed" else "new"
    changes = differences(folder.record()["code"], fingerprint(settings))
    if options.restart or (changes and options.on_change == "restart"):
        return "restart"
    if changes and options.on_change == "stop":
        raise UserError(
            f"The training code has changed since {identity.name} was started: {', '.join(changes)}. "
            "Add on_change=restart to set such runs aside and start afresh, or on_change=accept to keep them."
        )
    if status["state"] != "done":
        return "retry" if status["state"] == "failed" else "resume"
    if budget_spent(options, status["episode"], status["env_step"]):
        return "skip"
    if not any(file.exists() for file in folder.checkpoint_files):
        raise UserError(f"{identity.name} cannot go on: its checkpoints were cleaned. Add restart=true to redo it.")
    return "extend"


def register(settings: Settings, identity: Identity) -> Verdict:
    """Bring the folder in line with the command; unless skipped, the run is then queued. The caller holds the lock.

    The stored config has `restart` off, so that a job which is requeued from it resumes.
    """
    folder, verdict = folder_of(settings, identity), decide(settings, identity)
    source = None
    if identity.source and (verdict == "restart" or not folder.source_file.exists()):
        from tlcrl.runs.reuse import locate_source  # imports torch

        source = locate_source(settings).open("rb")  # before its file may be set aside
    if verdict == "restart":
        folder.set_aside()
    if source:
        with source, replacing(folder.source_file) as copy:
            shutil.copyfileobj(source, copy)
    if verdict != "skip":
        folder.write_config(settings.config | {"restart": False})
    record = _record(folder, settings, identity)
    if not folder.exists() or record != folder.record():
        write_json(folder.record_file, record)
    if verdict != "skip":
        folder.report(state="queued", error=None, episodes=settings.options.episodes, steps=settings.options.steps)
    if settings.options.study:
        folder.enrol(settings.options.study)
    return verdict


def _record(folder: RunFolder, settings: Settings, identity: Identity) -> dict[str, Any]:
    code = {"versions": versions(), "code": fingerprint(settings)}
    if not folder.exists() or _is_untouched(folder):
        return {"format": FORMAT, **asdict(identity), **code, "accepted_changes": []}
    record = folder.record()
    if changes := differences(record["code"], code["code"]):
        accepted = {"env_step": folder.status().get("env_step", 0), "changed": changes, "from": record["versions"]}
        record |= code | {"accepted_changes": [*record["accepted_changes"], accepted]}
    return record


def _is_untouched(folder: RunFolder) -> bool:
    return not folder.metrics_file.exists()
