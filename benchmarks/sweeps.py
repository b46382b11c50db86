"""Times the command line and the local pool: python -m benchmarks.sweeps"""

import os
import statistics
import tempfile
from pathlib import Path

from benchmarks.commands import tlcrl
from tlcrl.store.folder import find_runs

_SWEEP = ("-m", "hydra/launcher=local", "agent=bdqn", "heads=4", "seed=range(4)", "steps=8000", "wandb.mode=disabled")


def first_step(out: Path) -> float:
    """A whole run of one step, with nothing cached: an upper bound."""
    os.environ["TLCRL_CACHE"] = str(out / ".cache")
    return tlcrl("train", "steps=1", "eval.every=0", "wandb.mode=offline", f"out={out}").seconds


def status(run: Path, out: Path) -> float:
    for seed in range(1000):
        (copy := out / f"grid-dqn-matrix-seed{seed}").mkdir(parents=True)
        for file in (run / "run.json", run / "status.json", run / "metrics.jsonl", run / "policy.pt"):
            (copy / file.name).hardlink_to(file)
    return statistics.median(tlcrl("status", f"out={out}").seconds for _ in range(3))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch, cores = Path(folder), sorted(os.sched_getaffinity(0))
        plan = ("experiment=exploration_grid", "seed=range(40)", "dry_run=true", "hydra/launcher=local")
        timings = {
            "tlcrl --help": statistics.median(tlcrl("--help").seconds for _ in range(5)),
            "tlcrl train --help": statistics.median(tlcrl("train", "--help").seconds for _ in range(5)),
            "a run of one step": statistics.median(first_step(scratch / f"first{trial}") for trial in range(3)),
            "tlcrl status on 1,000 runs": status(find_runs(scratch)[0].path, scratch / "many"),
            "planning 320 jobs": tlcrl("train", *plan, f"out={scratch}").seconds,
        }
        for name, seconds in timings.items():
            print(f"{name}: {seconds:.2f} s", flush=True)
        one, two = (tlcrl("train", *_SWEEP, f"out={scratch / str(n)}", cores=cores[:n]) for n in (1, 2))
    print(f"A sweep: {one.seconds:.1f} s on one core and {two.seconds:.1f} s on two, {one.seconds / two.seconds:.2f}x")
    print(f"On two, it kept {two.cpu_seconds / two.seconds:.2f} cores busy")
    print(f"Its CPU time was {two.cpu_seconds / one.cpu_seconds:.2f} times that on one")


if __name__ == "__main__":
    main()
