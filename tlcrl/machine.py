"""What this process may use of the machine."""

import os
import sys
from pathlib import Path

from platformdirs import user_cache_path


def usable_cores() -> int:
    """Fewer than the machine has under `taskset`, or inside a SLURM job."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def cache_root() -> Path:
    """Holds what is costly to make and shared between runs."""
    return Path(os.environ.get("TLCRL_CACHE") or user_cache_path("tlcrl")).resolve()
