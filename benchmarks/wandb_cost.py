"""What the offline W&B mirror adds to a run: `python -m benchmarks.wandb_cost`."""

import json
import resource
import statistics
import tempfile
import time
from dataclasses import replace

from tlcrl.composition import compose
from tlcrl.runs.identity import folder_of, identify
from tlcrl.runs.registration import register
from tlcrl.tracking.mirror import mirrored

REPEATS = 5
ROWS = 120
SECONDS = 3.0
MEASURES = {f"measure_{number}": number / 7 for number in range(20)}


def cpu_seconds() -> float:
    """Of this process and all its children."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(out: str) -> tuple[float, float]:
    """The CPU time of a job that only writes rows, and how long its exit waits for the mirror."""
    settings = compose("agent=random", f"out={out}")
    folder = folder_of(settings, identify(settings))
    folder.path.mkdir()
    register(settings, identify(settings), folder)
    before = cpu_seconds()
    with mirrored(folder, replace(settings.options.wandb, mode="offline")), folder.metrics_file.open("a") as file:
        for episode in range(ROWS):
            print(
                json.dumps({"kind": "train", "episode": episode, "env_step": episode} | MEASURES), file=file, flush=True
            )
            time.sleep(SECONDS / ROWS)
        ended = time.monotonic()
    return cpu_seconds() - before, time.monotonic() - ended


def main() -> None:
    results = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as out:
            results.append(measure(out))
    cpu, delay = map(statistics.median, zip(*results, strict=True))
    print(f"offline mirror of {ROWS} rows, median of {REPEATS}: {cpu:.2f} s of CPU; the exit waits {delay:.2f} s")


if __name__ == "__main__":
    main()
