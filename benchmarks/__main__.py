"""Speed and memory: `make bench`, or `make bench ARGS="training environment"` for some parts.

It needs Linux and an otherwise idle machine. The parts on real maps need `tlcrl scenario download=resco into=maps`.
"""

import os
import subprocess
import sys

PARTS = ("training", "environment", "workers", "memory", "chores", "scaling", "sweeps", "figures", "width", "decisions")

if __name__ == "__main__":
    parts = sys.argv[1:] or PARTS
    if not set(parts) <= set(PARTS):
        sys.exit(f"The parts are {', '.join(PARTS)}")
    one_thread = os.environ | {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    failed = []
    for part in parts:
        print(f"\n== {part}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], env=one_thread, check=False).returncode:
            failed.append(part)
    sys.exit(f"\nThese parts did not finish: {', '.join(failed)}" if failed else 0)
