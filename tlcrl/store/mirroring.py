"""What a run folder holds for W&B, and folders that were pulled from there."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from tlcrl.atomic import write_bytes, write_json, writing
from tlcrl.errors import DamagedError
from tlcrl.store.folder import SET_ASIDE, RunFolder

_PULLED = "pulled"


def home(folder: RunFolder) -> Path:
    """Where W&B's client keeps its files, and we keep ours beside them."""
    with writing(folder.path):
        (folder.path / "wandb").mkdir(exist_ok=True)
    return folder.path / "wandb"


def wandb_id(folder: RunFolder) -> str:
    """The run's identity and the time it was first mirrored. A fresh start sets the file aside, and so gets another."""
    file, fresh = home(folder) / "id", f"{folder.record()['id']}-{time.time_ns():016x}"
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            write_bytes(file, fresh.encode())
    if len(stored := file.read_text(errors="replace")) != len(fresh):
        raise DamagedError(f"{file} is damaged. Delete it to have the run uploaded as a new one.")
    return stored


def set_aside_ids(folder: RunFolder) -> list[str]:
    return [file.read_text() for file in (folder.path.parent / SET_ASIDE / folder.path.name).glob("*/wandb/id")]


def writer_lock(folder: RunFolder) -> FileLock:
    """Held while uploading, so that a job and `tlcrl sync` never send the same rows."""
    return FileLock(home(folder) / "upload.lock", is_singleton=True)


def is_pulled(folder: RunFolder, edition: str | None = None) -> bool:
    """With `edition`, whether that state of the W&B run was written here in full."""
    marker = folder.path / _PULLED
    return marker.exists() and edition in (None, marker.read_text())


def pulled_runs(into: Path) -> list[RunFolder]:
    return [RunFolder(marker.parent) for marker in into.glob(f"*/{_PULLED}")]


def write_pulled(folder: RunFolder, lines: Sequence[str], parts: Mapping[str, Any], edition: str) -> None:
    """`parts` are the record, config, status, tests and studies, in the format that the run was uploaded in."""
    folder.create(afresh=True)
    write_bytes(folder.path / _PULLED, b"")
    for study in parts["studies"]:
        folder.enrol(study)
    folder.write_config(parts["config"])
    write_json(folder.status_file, parts["status"])
    for file, rows in ((folder.metrics_file, lines), (folder.tests_file, parts["tests"])):
        if rows:
            write_bytes(file, "".join(f"{row}\n" for row in rows).encode())
    folder.write_record(parts["record"])
    write_bytes(folder.path / _PULLED, edition.encode())
