"""The run folder: its files, and how each is read and written. Light to import: no torch, no SUMO."""

import json
import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tlcrl.atomic import write_bytes, write_json, writing
from tlcrl.errors import DamagedError, UserError
from tlcrl.store.formats import FORMAT, upgraded
from tlcrl.store.progress import Status
from tlcrl.store.rows import Row, complete_lines, decode, encode

SET_ASIDE = ".set-aside"
_SHOWN = ("run.", "status.", "metrics.", "tests.", "studies")
_log = logging.getLogger(__name__)


class RunBusyError(UserError):
    """Another live process is writing the run."""


@dataclass(frozen=True)
class RunFolder:
    """Every reader raises DamagedError, which names the file, rather than give a part of its contents."""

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
    def owner_file(self) -> Path:
        """Kept apart from the status, which a job may be writing by the time its id is known."""
        return self.path / "launch.json"

    @property
    def log_file(self) -> Path:
        return self.path / "log.txt"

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
        """The policy of the last budget that was finished, or the one kept at `step`."""
        return self.path / "policy.pt" if step is None else self.path / "policies" / f"{step}.pt"

    def kept_steps(self) -> list[int]:
        return sorted(int(file.stem) for file in self.path.glob("policies/[0-9]*.pt"))

    def exists(self) -> bool:
        return self.record_file.exists() or self.has_trained()

    def has_trained(self) -> bool:
        return any(map(Path.exists, (self.metrics_file, self.policy_file(), *self.checkpoint_files)))

    def record(self) -> dict[str, Any]:
        record = self._stored_record()
        return upgraded("record", record, record["format"], self.record_file)

    def write_record(self, record: dict[str, Any]) -> None:
        write_json(self.record_file, {"format": FORMAT} | record)

    def config(self) -> dict[str, Any]:
        # The stand-in for a run that waits for its source has no record.
        record: dict[str, Any] = self._stored_record() if self.exists() else {"format": FORMAT, "settings": {}}
        with _reading(self.config_file, yaml.YAMLError):
            text = self.config_file.read_bytes()
            config = yaml.load(text, yaml.CSafeLoader)
            # Unlike JSON, YAML that is cut short can still be parsed.
            if not text.endswith(b"\n") or not all(_has(config, key) for key in ("env", *record["settings"])):
                raise ValueError("it lacks settings that the run has")
        return upgraded("config", config, record["format"], self.config_file)

    def write_config(self, config: dict[str, Any]) -> None:
        write_bytes(self.config_file, yaml.safe_dump(config, encoding="utf-8", allow_unicode=True, sort_keys=False))

    def status(self) -> Status:
        """What was last reported. A killed job cannot report, so `running` holds only while `is_locked()`."""
        if not self.status_file.exists() and not self.has_trained():
            return {"state": "queued"}
        return read_json(self.status_file, "state")

    def status_or_estimate(self) -> Status:
        """For writers. In place of a damaged status, the run counts as stopped where its rows end."""
        try:
            return self.status()
        except DamagedError:
            rows = self.rows()
            return {"state": "stopped"} | {key: rows[-1][key] if rows else 0 for key in ("episode", "env_step")}

    def report(self, **changes: Any) -> None:
        """Update the status. `state` is queued, running, stopped, done or failed."""
        if changes.get("state") == "done":
            results = filter(Path.exists, (self.metrics_file, self.policy_file()))
            changes["sizes"] = {file.name: file.stat().st_size for file in results}
        write_json(self.status_file, self.status_or_estimate() | changes | {"updated": time.time()})

    def check_sizes(self, status: Status) -> None:
        """A quick look at whether a finished run still has all its results."""
        for name, size in status.get("sizes", {}).items():
            with _reading(self.path / name):
                if (self.path / name).stat().st_size < size:
                    raise ValueError("it was cut short after the run finished")

    def rows(self, status: Status | None = None) -> list[Row]:
        """Given the status, which was read first, this checks that a run at rest has every row that it reported."""
        rows = decode(complete_lines(self.metrics_file), self.metrics_file)
        if status and status["state"] in ("done", "stopped") and (status.get("last_train") or status.get("last_eval")):
            closing = status["state"] == "done" and status.get("last_eval")
            if sum(row["kind"] == "train" for row in rows) < status["episode"] or (closing and closing not in rows):
                raise DamagedError(f"{self.metrics_file} is damaged: it lacks rows that the run has logged")
        return rows

    def tests(self) -> list[Row]:
        """The results that can still be read. A damaged line costs only that test, and a warning."""
        expected, rows = self._test_count(), []
        lines = self.tests_file.read_bytes().split(b"\n") if self.tests_file.exists() else []
        for line in lines:
            with suppress(ValueError):
                rows.append(json.loads(line))
        if len(rows) < max(expected, sum(bool(line.strip()) for line in lines), bool(lines)):
            _log.warning("%s is damaged, so a test's result is missing. `tlcrl evaluate` repeats it.", self.tests_file)
        return rows

    def add_test(self, row: Row) -> None:
        """The file is written anew, so that a damaged line goes and cannot spoil the next."""
        from filelock import FileLock

        with writing(self.tests_file), FileLock(self.tests_file.with_suffix(".lock")):
            rows = [*self.tests(), row]
            write_bytes(self.tests_file, b"".join(map(encode, rows)))
            write_bytes(self.tests_file.with_suffix(".count"), b"%d" % len(rows))

    def edition(self) -> list[Any]:
        """Changes whenever anything that figures show of the run does."""
        with os.scandir(self.path) as entries:
            stats = {entry.name: entry.stat() for entry in entries if entry.name.startswith(_SHOWN)}
        stamps = sorted((name, stat.st_ctime_ns, stat.st_size) for name, stat in stats.items())
        # Reading the tests repeats any warning about them.
        return [self.path.name, stamps, self.tests() if any(name.startswith("tests") for name in stats) else []]

    def studies(self, record: dict[str, Any] | None = None) -> list[str]:
        markers = {marker.name for marker in (self.path / "studies").glob("*")}
        return sorted(markers.union(record["studies"] if record else ()))

    def enrol(self, study: str) -> None:
        """A study may share a run that another is training, so each leaves a marker of its own."""
        with writing(self.path):
            (self.path / "studies").mkdir(exist_ok=True)
            (self.path / "studies" / study).touch()

    def owner(self) -> dict[str, Any]:
        """The process or SLURM job that this very folder was handed to. A copy of the folder has none."""
        owner = read_json(self.owner_file) if self.owner_file.exists() else {}
        with suppress(KeyError, OSError):
            if self.path.samefile(owner["folder"]):
                return owner
        return {}

    def hand_over(self, **owner: Any) -> None:
        write_json(self.owner_file, owner | {"folder": str(self.path.resolve())})

    def disown(self) -> None:
        self.owner_file.unlink(missing_ok=True)

    def create(self, *, afresh: bool = False) -> None:
        if afresh:
            self.delete()
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)

    def delete(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    @contextmanager
    def locked(self, patience: float = 1.0) -> Iterator[None]:
        """Be the only writer. The system frees the lock when its process dies; `patience` outlasts `is_locked`."""
        from filelock import FileLock, Timeout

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

    def _stored_record(self) -> dict[str, Any]:
        if not self.exists():
            raise UserError(f"{self.path} is not a run folder: it has no {self.record_file.name}")
        return read_json(self.record_file, "format")

    def _test_count(self) -> int:
        with suppress(OSError, ValueError):
            return int(self.tests_file.with_suffix(".count").read_bytes())
        return 0


def find_runs(root: Path) -> list[RunFolder]:
    """Every run at or below `root`, apart from those in hidden folders such as the ones set aside."""
    found = []
    for directory, subfolders, files in os.walk(root):
        if "run.json" in files or {"config.yaml", "status.json", "metrics.jsonl"}.issubset(files):
            found.append(RunFolder(Path(directory)))
            subfolders.clear()
        else:
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
    return found


def read_json(path: Path, *required: str) -> dict[str, Any]:
    with _reading(path):
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict) or not content.keys() >= set(required):
            raise ValueError("it was not written by tlcrl")
    return content


@contextmanager
def _reading(path: Path, also: type[Exception] = ValueError) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DamagedError(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, also) as error:
        raise DamagedError(f"{path} is damaged: {' '.join(str(error).split())}") from None


def _has(config: Any, key: str) -> bool:
    """A name in a mapping by signal id may have dots of its own."""
    return isinstance(config, dict) and any(
        key == str(name) or (key.startswith(f"{name}.") and _has(value, key.removeprefix(f"{name}.")))
        for name, value in config.items()
    )
