"""Runs tlcrl as its users do, and reports what that cost."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_TLCRL = str(Path(sys.executable).with_name("tlcrl"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # with its child processes
    peak_mb: float  # never less than the caller's own, which Linux passes on


def tlcrl(*arguments: str, cores: Sequence[int] = ()) -> Cost:
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen([*pinned, _TLCRL, *arguments], stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"tlcrl {' '.join(arguments)} failed:\n{output.read().decode()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
