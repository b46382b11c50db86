"""The time that `agent=pretrained` takes for one decision of 200 signals, from the snapshot to the requests."""

import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.scaling import build
from tlcrl.runs.trial import Trial

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        stand = Trial(("agent=pretrained", *build(Path(folder), 10, 20), "env.max_steps=400")).set_up()
        with contextlib.closing(stand.env) as env:
            controller, step, times = stand.controller(2), env.reset(2), []
            while not step.last:
                began = time.perf_counter()
                requests = controller.act(step)
                times.append(1000 * (time.perf_counter() - began))
                step = env.step(requests)
    median, slow = np.percentile(times[len(times) // 2 :], [50, 95])
    vehicles = len(step.snapshot["Speed"])
    print(f"{len(requests)} signals, {vehicles} vehicles: {median:.1f} ms, and {slow:.1f} ms at the 95th percentile")
