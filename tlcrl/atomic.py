"""Files that are either whole or absent, even after a power cut."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from tlcrl.errors import UserError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A full disk raises an error without a file name, which this adds."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write to {path}: {error.strerror}") from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a draft that takes the place of `path` once it is complete."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    with writing(path):
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=1, ensure_ascii=False).encode())
