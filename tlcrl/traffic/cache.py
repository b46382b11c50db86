"""Generated networks and demand, shared between runs and safe under parallel jobs."""

import functools
import hashlib
import re
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from tlcrl.machine import cache_root

_SUMO = version("eclipse-sumo")
_MISREAD = re.compile(r"[,%$]")  # SUMO splits paths at commas, and expands %20 and ${...}


def _as_sumo_reads_it(root: Path) -> Path:
    return Path(_linking_to(root).name, "cache") if _MISREAD.search(str(root)) else root


@functools.cache
def _linking_to(root: Path) -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the process."""
    root.mkdir(parents=True, exist_ok=True)
    holder = tempfile.TemporaryDirectory(prefix="tlcrl-")
    Path(holder.name, "cache").symlink_to(root)
    return holder


def cached(kind: str, recipe: object, make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills, once. The repr of `recipe` must hold everything that determines its contents."""
    folder = _as_sumo_reads_it(cache_root()) / kind / hashlib.sha256(repr((_SUMO, recipe)).encode()).hexdigest()[:20]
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
