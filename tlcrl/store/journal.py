"""Keeps metrics.jsonl and the checkpoints in step, so that no row is ever missing or doubled."""

import logging
import os
import zlib
from typing import Any

from tlcrl.errors import UserError
from tlcrl.store import archive
from tlcrl.store.folder import Row, RunFolder, encode

_log = logging.getLogger(__name__)


class Journal:
    """Opening it goes back to the last good checkpoint: `recovered` is its state, and later rows are cut."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        for draft in folder.path.glob("**/.*.pt.*.draft"):  # left by a kill in the middle of a save
            draft.unlink()
        written = folder.metrics_file.read_bytes() if folder.metrics_file.exists() else b""
        checkpoint = self._last_good(written)
        self.recovered = checkpoint and checkpoint["state"]
        self._size, self._checksum = map(int, checkpoint["metrics"] if checkpoint else (0, 0))
        self._file = folder.metrics_file.open("ab")
        self._file.truncate(self._size)

    def append(self, row: Row) -> None:
        line = encode(row)
        self._file.write(line)
        self._file.flush()
        self._size, self._checksum = self._size + len(line), zlib.crc32(line, self._checksum)

    def checkpoint(self, state: dict[str, Any]) -> None:
        os.fsync(self._file.fileno())
        newest, previous = self._folder.checkpoint_files
        if newest.exists():
            newest.replace(previous)
        archive.save(newest, {"state": state, "metrics": (self._size, self._checksum)})

    def close(self) -> None:
        self._file.close()

    def _last_good(self, written: bytes) -> dict[str, Any] | None:
        faults, damaged = [], []
        for path in filter(os.path.exists, self._folder.checkpoint_files):
            try:
                checkpoint = archive.load(path)
                size, checksum = checkpoint["metrics"]
                if len(written) < size or zlib.crc32(written[:size]) != checksum:
                    raise archive.DamagedError(f"metrics.jsonl no longer has the rows that {path.name} was saved with")
            except archive.DamagedError as error:
                faults.append(str(error))
                damaged.append(path)
                continue
            for file, fault in zip(damaged, faults, strict=True):
                _log.warning("%s. Going back to the checkpoint before it.", fault)
                file.replace(file.with_suffix(".damaged"))
            return checkpoint
        if faults:
            raise UserError(f"{'; '.join(faults)}. Add restart=true to set this run aside and start afresh.")
        return None
