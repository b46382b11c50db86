"""Generated networks and demand, shared between runs and safe under parallel jobs."""

import hashlib
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from tlcrl.machine import cache_root

_SUMO = version("eclipse-sumo")


def cached(kind: str, recipe: object, make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills, once. The repr of `recipe` must hold everything that determines its contents."""
    folder = cache_root() / kind / hashlib.sha256(repr((_SUMO, recipe)).encode()).hexdigest()[:20]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    draft = Path(scratch, "draft")
                    draft.mkdir()
                    make(draft)
                    draft.rename(folder)
    return folder
