"""Files with one JSON object on each line."""

import json
from pathlib import Path
from typing import Any

from pydantic_core import from_json  # three times as fast as the standard library

from tlcrl.errors import DamagedError, UserError

Row = dict[str, Any]


def encode(row: Row) -> bytes:
    try:
        return json.dumps(row, allow_nan=False, default=float).encode() + b"\n"
    except ValueError:
        raise UserError(f"An episode gave a measure that is NaN or infinite: {row}") from None


def complete_lines(path: Path) -> list[bytes]:
    """A job may be in the middle of writing the last line, or may have been killed there."""
    return [line for line in path.read_bytes().split(b"\n")[:-1] if line.strip()] if path.exists() else []


def decode(lines: list[bytes], path: Path) -> list[Row]:
    try:
        return from_json(b"[" + b",".join(lines) + b"]")
    except ValueError as error:
        raise DamagedError(f"{path} is damaged: {error}") from None
