"""Which code and library versions trained a run."""

import functools
import importlib.util
import json
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tlcrl
from tlcrl.config.settings import COMPONENTS, Settings
from tlcrl.runs.identity import file_digest

_PACKAGE = Path(tlcrl.__file__).parent
_TRAINING_CODE = (
    "traffic/**/*.py", "traffic/**/*.xml", "agents/**/*.py", "interface.py", "puzzles.py",
    "runs/assembly.py", "runs/loop.py", "runs/reuse.py", "runs/seeds.py",
)  # fmt: skip


def fingerprint(settings: Settings) -> dict[str, str]:
    """A digest or version for everything outside the settings that can change a learning curve."""
    parts = dict(_own_fingerprint())
    for group in COMPONENTS:
        if group in settings.config:
            module = settings.config[group]["_target_"].rpartition(".")[0]
            spec = importlib.util.find_spec(module)
            if spec and spec.origin and module.partition(".")[0] != "tlcrl":
                parts[module] = file_digest(Path(spec.origin))
    return parts


def differences(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [
        f"{part} {old[part]} -> {new[part]}" if part in ("sumo", "torch") else part
        for part in sorted(old.keys() | new.keys())
        if old.get(part) != new.get(part)
    ]


@functools.cache
def versions() -> dict[str, Any]:
    git: dict[str, Any] = {"commit": None, "dirty": None}
    if (_PACKAGE.parent / ".git").exists():
        git = {"commit": _git("rev-parse", "HEAD"), "dirty": bool(_git("status", "--porcelain"))}
    elif (noted := _PACKAGE.parent / "commit.json").exists():  # in the copy of the code that cluster jobs run
        git = json.loads(noted.read_bytes())
    libraries = {"sumo": version("eclipse-sumo"), "torch": version("torch")}
    return {"tlcrl": version("tlcrl"), **git, **libraries}


@functools.cache
def _own_fingerprint() -> dict[str, str]:
    files = sorted(file for pattern in _TRAINING_CODE for file in _PACKAGE.glob(pattern))
    parts = {f"tlcrl/{file.relative_to(_PACKAGE).as_posix()}": file_digest(file) for file in files}
    return parts | {library: versions()[library] for library in ("sumo", "torch")}


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(_PACKAGE.parent), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
