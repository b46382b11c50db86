"""What this process may use of the machine."""

import os
import sys


def usable_cores() -> int:
    """Fewer than the machine has under `taskset`, or inside a SLURM job."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
