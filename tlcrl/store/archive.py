"""Checkpoints and policies on disk: whole or absent, checksummed, and loadable without running any code."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from tlcrl.atomic import replacing, writing
from tlcrl.errors import DamagedError
from tlcrl.store.folder import RunFolder
from tlcrl.store.formats import FORMAT, upgraded


class _Remembering:
    """torch reports a full disk as an internal error, so the real one is kept."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.flush = file, file.flush
        self.error: OSError | None = None

    def write(self, data: bytes) -> int:
        try:
            return self._file.write(data)
        except OSError as error:
            self.error = error
            raise


def save(path: Path, content: dict[str, Any]) -> None:
    import torch

    with writing(path):
        path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        sink: Any = _Remembering(file)
        try:
            torch.save(content | {"format": FORMAT}, sink)
        except RuntimeError as error:
            raise sink.error or error from None


def verify(path: Path) -> None:
    """torch writes a checksum for each record, but does not read it."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        if record := archive.testzip():
            raise zipfile.BadZipFile(f"wrong checksum in {record}")


def is_whole(path: Path) -> bool:
    with suppress(DamagedError):
        verify(path)
        return True
    return False


def load(path: Path) -> dict[str, Any]:
    import torch

    verify(path)
    with _reading(path):
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        found = content["format"]
    return upgraded("archive", content, found, path)


def copy(source: BinaryIO, path: Path) -> None:
    with replacing(path) as file:
        shutil.copyfileobj(source, file)


def keep_earlier_policy(folder: RunFolder, step: int) -> None:
    """Before the policy at `step` becomes the final one, that of a smaller budget is copied into policies/."""
    if is_whole(final := folder.policy_file()) and (earlier := load(final))["origin"]["step"] != step:
        save(folder.policy_file(earlier["origin"]["step"]), earlier)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (PermissionError, FileNotFoundError) as error:
        raise DamagedError(f"{path} cannot be read: {error.strerror}") from None
    except Exception as error:  # damage shows as anything from BadZipFile to UnicodeDecodeError
        raise DamagedError(f"{path} is damaged, or was not written by tlcrl ({error!r:.200})") from None
