"""Checkpoints and policies on disk: whole or absent, checksummed, and loadable without running any code."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from tlcrl.atomic import replacing
from tlcrl.errors import UserError
from tlcrl.store.folder import FORMAT, check_format


class DamagedError(UserError):
    pass


class _Remembering:
    """torch reports a full disk as an internal error, so the real one is kept."""

    def __init__(self, file: Any) -> None:
        self._file, self.flush = file, file.flush
        self.error: OSError | None = None

    def write(self, data: bytes) -> int:
        try:
            return self._file.write(data)
        except OSError as error:
            self.error = error
            raise


def save(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        sink: Any = _Remembering(file)
        try:
            torch.save({"format": FORMAT, **content}, sink)
        except RuntimeError as error:
            raise sink.error or error from None


def load(path: Path) -> dict[str, Any]:
    try:
        # torch writes a checksum for each record, but does not read it.
        with zipfile.ZipFile(path) as archive:
            if record := archive.testzip():
                raise zipfile.BadZipFile(f"wrong checksum in {record}")
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        found = content["format"]
    except (PermissionError, FileNotFoundError) as error:
        raise UserError(f"{path} cannot be read: {error.strerror}") from None
    except Exception as error:  # damage shows as anything from BadZipFile to UnicodeDecodeError
        raise DamagedError(f"{path} is damaged, or was not written by tlcrl ({error!r:.200})") from None
    check_format(found, path)
    return content
