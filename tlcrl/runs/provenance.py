"""Which code and library versions trained a run."""

import functools
import json
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tlcrl
from tlcrl.config.identity import file_digest
from tlcrl.config.own_code import own_modules
from tlcrl.config.settings import Settings, flatten

_PACKAGE = Path(tlcrl.__file__).parent
SHIPPED = _PACKAGE / "runs" / "pretrained.pt"
_TRAINING_CODE = ("traffic/**/*.py", "agents/**/*.py", "runs/*.py", "runs/*.pt", "interface.py", "puzzles.py")
# These keep the books, and run no episode of a job.
_BOOKKEEPING = {
    f"runs/{name}.py" for name in ("evaluation", "identity", "preflight", "provenance", "registration", "trial")
}


def fingerprint(settings: Settings) -> dict[str, str]:
    """A digest or version for everything outside the settings that can change a learning curve."""
    return _own_fingerprint() | {name: file_digest(file) for name, file in users_modules(settings).items()}


def users_modules(settings: Settings) -> dict[str, Path]:
    return own_modules(value for key, value in flatten(settings.config).items() if key.endswith("._target_"))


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
    files = {file.relative_to(_PACKAGE).as_posix(): file for kind in _TRAINING_CODE for file in _PACKAGE.glob(kind)}
    parts = {f"tlcrl/{name}": file_digest(files[name]) for name in sorted(files.keys() - _BOOKKEEPING)}
    return parts | {library: versions()[library] for library in ("sumo", "torch")}


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(_PACKAGE.parent), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
