"""Times what is neither training nor simulation: python -m benchmarks.chores"""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.commands import tlcrl
from benchmarks.maps import on_map
from tlcrl.composition import compose
from tlcrl.store.folder import find_runs


def demand(name: str, scratch: Path) -> None:
    scenario: Any = compose(f"env={name}").env
    scenario.layout()
    times = []
    for _ in range(2):
        began = time.perf_counter()
        scenario.routes(100, False, scratch)
        times.append((time.perf_counter() - began) * 1e3)
    print(f"Demand for an episode of {name}: {times[0]:.0f} ms the first time, {times[1]:.0f} ms again")


def evaluation(name: str, out: Path, *overrides: str) -> None:
    tlcrl("train", *overrides, "eval.every=0", "wandb.mode=disabled", f"out={out}")
    cost = tlcrl("evaluate", f"run={find_runs(out)[0].path}", "seeds=[101]")
    print(f"tlcrl evaluate, one episode of {name}: {cost.seconds:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["TLCRL_CACHE"] = str(scratch / "cache")
        for name in ("grid_heavy", "woodhull", "woodhull_heavy"):
            demand(name, scratch)
        largest = ("env=woodhull_heavy", "agent=bdqn", "prior=true", "network.hidden=[512]", "steps=10")
        evaluation("woodhull_heavy with ten heads and priors", scratch / "bronx", *largest)
        evaluation(
            "cologne8 with movement_dqn", scratch / "map", "agent=movement_dqn", *on_map("cologne8"), "steps=1440"
        )
