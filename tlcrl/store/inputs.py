"""Copies of the user's scenario files, so that a run plays the bytes that its identity names.

They lie beside the run folders, one for each distinct content, and each run lists its own.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tlcrl.atomic import write_json, writing
from tlcrl.config.identity import file_digest
from tlcrl.errors import DamagedError, UserError
from tlcrl.store.archive import copy
from tlcrl.store.folder import RunFolder, read_json

_SHELF = ".inputs"


def keep(folder: RunFolder, out: Path, scenario: Any) -> None:
    if not hasattr(scenario, "named_inputs"):
        return
    with writing(out / _SHELF):
        (out / _SHELF).mkdir(exist_ok=True)
    files = scenario.named_inputs()
    listed = {key: {str(name): _shelve(file, out / _SHELF) for name, file in pairs} for key, pairs in files.items()}
    write_json(folder.path / "inputs.json", listed)


def kept(folder: RunFolder, out: Path) -> dict[str, dict[Path, Path]]:
    """By config key, the whole copies of the files that the run named. The caller checks what it then reads."""
    with suppress(DamagedError):
        return {
            key: {Path(name): file for name, digest in files.items() if _is_whole(file := out / _SHELF / digest)}
            for key, files in read_json(folder.path / "inputs.json").items()
        }
    return {}


def _shelve(file: Path, shelf: Path) -> str:
    if not _is_whole(place := shelf / file_digest(file)):
        with file.open("rb") as source:
            copy(source, place)
        if not _is_whole(place):
            raise UserError(f"{file} changed while it was being read. Give the command again.")
    return place.name


def _is_whole(file: Path) -> bool:
    return file.is_file() and file_digest(file) == file.name
