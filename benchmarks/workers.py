"""One run with one simulator and with two: python -m benchmarks.workers [STEPS]

It times all of `tlcrl train` with `movement_dqn` on ingolstadt21, and needs two idle cores.
"""

import sys
import tempfile

from benchmarks.commands import tlcrl
from benchmarks.maps import on_map

_STEPS = 5760  # eight simulated hours


def main(steps: int) -> None:
    seconds = []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as out:
            keys = (f"workers={workers}", f"steps={steps}", "wandb.mode=disabled", f"out={out}")
            cost = tlcrl("train", "agent=movement_dqn", *on_map("ingolstadt21"), *keys)
        seconds.append(cost.seconds)
        print(f"workers={workers}: {cost.seconds:.1f} s on the clock, {cost.cpu_seconds:.1f} s of CPU", flush=True)
    print(f"Two workers are {seconds[0] / seconds[1]:.2f} times as fast")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else _STEPS)
