"""What this process may use of the machine."""

import os
import sys
import time
from pathlib import Path

from platformdirs import user_cache_path

_spent_elsewhere = 0.0


def cpu_seconds() -> float:
    """Used so far by this process, by the programs that it has waited for, and by its finished simulations."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system + _spent_elsewhere


def add_cpu_seconds(seconds: float) -> None:
    """Those of a process that worked for this one, and is not its child."""
    global _spent_elsewhere
    _spent_elsewhere += seconds


def usable_cores() -> int:
    """Fewer than the machine has under `taskset`, or inside a SLURM job."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def cache_root() -> Path:
    """Holds what is costly to make and shared between runs."""
    return Path(os.environ.get("TLCRL_CACHE") or user_cache_path("tlcrl")).resolve()
