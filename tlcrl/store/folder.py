"""The run folder: its files and how to read them. Light to import: no torch, no SUMO."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from tlcrl.atomic import replacing, write_json
from tlcrl.errors import UserError

FORMAT = 1  # of run.json, metrics.jsonl, checkpoints and policies together
SET_ASIDE = ".set-aside"
Row = dict[str, Any]


class RunBusyError(UserError):
    """Another live process is writing the run."""


def check_format(found: int, path: Path) -> None:
    if found != FORMAT:
        raise UserError(f"{path} has format {found}, but this tlcrl reads format {FORMAT}. Upgrade tlcrl.")


def encode(row: Row) -> bytes:
    try:
        return json.dumps(row, allow_nan=False, default=float).encode() + b"\n"
    except ValueError:
        raise UserError(f"An episode gave a measure that is NaN or infinite: {row}") from None


def read_rows(path: Path) -> list[Row]:
    """The complete lines of a JSON-lines file; a job may be in the middle of writing the last."""
    if not path.exists():
        return []
    lines = path.read_bytes().split(b"\n")[:-1]
    try:
        return json.loads(b"[" + b",".join(line for line in lines if line.strip()) + b"]")
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from None


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def record_file(self) -> Path:
        """Identity, format and provenance."""
        return self.path / "run.json"

    @property
    def status_file(self) -> Path:
        return self.path / "status.json"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def tests_file(self) -> Path:
        """One line for each `tlcrl evaluate`."""
        return self.path / "tests.jsonl"

    @property
    def checkpoint_files(self) -> tuple[Path, Path]:
        """The newest first."""
        return self.path / "checkpoint.pt", self.path / "checkpoint.previous.pt"

    @property
    def source_file(self) -> Path:
        """The run's own copy of the policy that it reuses."""
        return self.path / "source.pt"

    def policy_file(self, step: int | None = None) -> Path:
        """The final policy, or the one kept at `step`."""
        return self.path / "policy.pt" if step is None else self.path / "policies" / f"{step}.pt"

    def exists(self) -> bool:
        return self.record_file.exists()

    def config(self) -> dict[str, Any]:
        return yaml.safe_load(self.config_file.read_bytes())

    def write_config(self, config: dict[str, Any]) -> None:
        with replacing(self.config_file) as file:
            yaml.safe_dump(config, file, encoding="utf-8", allow_unicode=True, sort_keys=False)

    def record(self) -> dict[str, Any]:
        if not self.exists():
            raise UserError(f"{self.path} is not a run folder: it has no {self.record_file.name}")
        record = json.loads(self.record_file.read_bytes())
        check_format(record["format"], self.record_file)
        return record

    def status(self) -> dict[str, Any]:
        """What was last reported. A killed job cannot report, so `running` holds only while `is_locked()`."""
        return json.loads(self.status_file.read_bytes()) if self.status_file.exists() else {"state": "queued"}

    def report(self, **changes: Any) -> None:
        """Update the status. `state` is queued, running, stopped, done or failed."""
        status = self.status() | changes | {"updated": time.time()}
        write_json(self.status_file, status, durable="state" in changes)

    def rows(self) -> list[Row]:
        return read_rows(self.metrics_file)

    def studies(self) -> list[str]:
        return sorted(marker.name for marker in (self.path / "studies").glob("*"))

    def enrol(self, study: str) -> None:
        """Studies can share runs, so each leaves a marker of its own."""
        (self.path / "studies").mkdir(exist_ok=True)
        (self.path / "studies" / study).touch()

    @contextmanager
    def locked(self, patience: float = 1.0) -> Iterator[None]:
        """Be the only writer. The system frees the lock when its process dies; `patience` outlasts `is_locked`."""
        lock = FileLock(self.path / "lock", timeout=patience)
        try:
            lock.acquire()
        except Timeout:
            raise RunBusyError(f"{self.path.name} is being trained by another process") from None
        try:
            yield
        finally:
            lock.release()

    def is_locked(self) -> bool:
        try:
            with self.locked(patience=0):
                return False
        except RunBusyError:
            return True

    def set_aside(self) -> Path:
        """Move the run to where sweeps and figures do not look. The caller holds the lock, which stays here."""
        shelf = self.path.parent / SET_ASIDE / self.path.name
        place = shelf / str(1 + max((int(old.name) for old in shelf.glob("[0-9]*")), default=0))
        place.mkdir(parents=True)
        # The record goes last: were this cut short, what is left must not pass for a new run.
        for entry in sorted(self.path.iterdir(), key=lambda entry: entry == self.record_file):
            if entry.name != "lock":
                entry.rename(place / entry.name)
        return place


def find_runs(root: Path) -> list[RunFolder]:
    """Every run at or below `root`, apart from those in hidden folders such as the ones set aside."""
    found = []
    for directory, subfolders, files in os.walk(root):
        if "run.json" in files:
            found.append(RunFolder(Path(directory)))
            subfolders.clear()
        else:
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
    return found
