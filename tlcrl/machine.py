"""What this process may use of the machine."""

import ctypes
import os
import platform
import sys
from pathlib import Path

from platformdirs import user_cache_path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def usable_cores() -> int:
    """Fewer than the machine has under `taskset`, or inside a SLURM job."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def cache_root() -> Path:
    """Holds what is costly to make and shared between runs."""
    return Path(os.environ.get("TLCRL_CACHE") or user_cache_path("tlcrl")).resolve()


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and each update would then fault its gradients in, page by page."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**28)
        mallopt(_M_TRIM_THRESHOLD, 2**29)
