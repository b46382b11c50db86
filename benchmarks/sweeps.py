"""Times the command line and the local pool: python -m benchmarks.sweeps

It needs Linux and two idle cores, and takes about three minutes.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from tlcrl.runs.folder import find_runs

_TLCRL = str(Path(sys.executable).with_name("tlcrl"))
_SWEEP = ("-m", "hydra/launcher=local", "agent=bdqn", "heads=4", "seed=range(4)", "steps=8000", "wandb.mode=disabled")


def timed(*arguments: str, cores: Sequence[int] = ()) -> float:
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    began = time.perf_counter()
    subprocess.run([*pinned, _TLCRL, *arguments], check=True, capture_output=True)
    return time.perf_counter() - began


def first_step(out: Path) -> float:
    """A whole run of one step, with nothing cached: an upper bound."""
    os.environ["TLCRL_CACHE"] = str(out / ".cache")
    return timed("train", "steps=1", "eval.every=0", "wandb.mode=offline", f"out={out}")


def status(run: Path, out: Path) -> float:
    for seed in range(1000):
        (copy := out / f"grid-dqn-matrix-seed{seed}").mkdir(parents=True)
        for file in run.glob("*.json"):
            shutil.copy(file, copy)
    return statistics.median(timed("status", f"out={out}") for _ in range(3))


def speed_up(out: Path) -> float:
    cores = sorted(os.sched_getaffinity(0))
    one, two = (timed("train", *_SWEEP, f"out={out / str(count)}", cores=cores[:count]) for count in (1, 2))
    print(f"tlcrl train {' '.join(_SWEEP)}: {one:.1f} s on one core, {two:.1f} s on two")
    return one / two


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        starts = [first_step(scratch / f"first{trial}") for trial in range(3)]
        timings = {
            "tlcrl --help": (statistics.median(timed("--help") for _ in range(5)), 0.5),
            "first environment step": (statistics.median(starts), 5),
            "tlcrl status on 1,000 runs": (status(find_runs(scratch)[0].path, scratch / "many"), 2),
            "planning 320 jobs": (
                timed(
                    "train",
                    "experiment=exploration_grid",
                    "seed=range(40)",
                    "dry_run=true",
                    "hydra/launcher=local",
                    f"out={scratch}",
                ),
                10,
            ),
        }
        for name, (seconds, limit) in timings.items():
            print(f"{name}: {seconds:.2f} s (limit {limit} s)", flush=True)
        ratio = speed_up(scratch)
    print(f"two cores against one: {ratio:.2f}x (at least 1.8x)")
    return int(ratio < 1.8 or any(seconds > limit for seconds, limit in timings.values()))


if __name__ == "__main__":
    sys.exit(main())
