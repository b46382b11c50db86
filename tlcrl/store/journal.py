"""Keeps metrics.jsonl and the checkpoints in step, so that no row is ever missing or doubled."""

import logging
import os
import zlib
from pathlib import Path
from typing import Any

from tlcrl.atomic import write_bytes, writing
from tlcrl.errors import DamagedError
from tlcrl.store import archive
from tlcrl.store.folder import RunFolder
from tlcrl.store.rows import Row, encode

_log = logging.getLogger(__name__)


class Journal:
    """Opening it goes back to the last good checkpoint: `recovered` is its state, and the rows become its rows."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        for draft in folder.path.glob("**/.*.pt.*.draft"):  # left by a kill in the middle of a save
            draft.unlink()
        checkpoint, faults = last_good_checkpoint(folder)
        for file, fault in faults.items():
            _log.warning("%s. Going back to the checkpoint before it.", fault)
            file.replace(file.with_suffix(".damaged"))
        self.recovered = checkpoint and checkpoint["state"]
        self._written = bytearray(checkpoint["rows"].encode() if checkpoint else b"")
        write_bytes(folder.metrics_file, bytes(self._written))
        self._file = folder.metrics_file.open("ab")
        # The last row of each kind, and the last with a loss, as the status holds them.
        self.latest: dict[str, Row | None] = dict.fromkeys(("last_train", "last_eval", "last_loss"))
        for row in folder.rows():
            self._note(row)

    def append(self, row: Row) -> None:
        line = encode(row)
        with writing(self._folder.metrics_file):
            self._file.write(line)
            self._file.flush()
        self._written += line
        self._note(row)

    def _note(self, row: Row) -> None:
        self.latest |= {f"last_{row['kind']}": row} | ({"last_loss": row} if "loss" in row else {})

    def flush(self) -> None:
        """Before a status or a checkpoint that counts on the rows."""
        with writing(self._folder.metrics_file):
            os.fsync(self._file.fileno())

    def checkpoint(self, state: dict[str, Any]) -> None:
        self.flush()
        newest, previous = self._folder.checkpoint_files
        if newest.exists():
            newest.replace(previous)
        archive.save(newest, {"state": state, "rows": self._written.decode()})

    def close(self) -> None:
        with writing(self._folder.metrics_file):
            self._file.close()


def last_good_checkpoint(folder: RunFolder) -> tuple[dict[str, Any] | None, dict[Path, str]]:
    """The newest whole checkpoint, if there is any checkpoint, and the faults of those that are newer."""
    faults: dict[Path, str] = {}
    for path in filter(Path.exists, folder.checkpoint_files):
        try:
            checkpoint = archive.load(path)
            if "rows" not in checkpoint:
                checkpoint["rows"] = _rows_of_format_1(folder, path, *checkpoint["metrics"])
            return checkpoint, faults
        except DamagedError as error:
            faults[path] = str(error)
    if faults:
        raise DamagedError(f"{'; '.join(faults.values())}. Add restart=true to set this run aside and start afresh.")
    return None, {}


def check_results(folder: RunFolder) -> None:
    """Raises DamagedError unless a finished run has all that would remain of it without its checkpoints."""
    folder.rows(folder.status())
    if folder.record()["learns"]:
        archive.verify(folder.policy_file())


def free_checkpoints(folder: RunFolder, *, dry_run: bool) -> int:
    """Delete a finished run's checkpoints, unless they are needed to mend it. Gives the bytes that they take."""
    with folder.locked(patience=0):
        if folder.status()["state"] != "done":  # it may have been extended since the caller looked
            return 0
        drafts = folder.path.glob(".*.draft")  # what a killed job was writing
        if files := list(filter(Path.exists, (*folder.checkpoint_files, *drafts))):
            check_results(folder)
        size = sum(file.stat().st_size for file in files)
        for file in () if dry_run else files:
            file.unlink()
    return size


def _rows_of_format_1(folder: RunFolder, checkpoint: Path, size: int, checksum: int) -> str:
    """Those checkpoints hold only the length and the checksum of their rows."""
    written = folder.metrics_file.read_bytes()[:size] if folder.metrics_file.exists() else b""
    if len(written) < size or zlib.crc32(written) != checksum:
        raise DamagedError(f"{folder.metrics_file} no longer has the rows that {checkpoint.name} was saved with")
    return written.decode()
