"""The size of the replay, the peak of the largest job, and growth over a long run: python -m benchmarks.memory"""

import contextlib
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.commands import tlcrl
from tlcrl.composition import compose
from tlcrl.runs import job
from tlcrl.runs.assembly import choose_device, make_agent, make_environment
from tlcrl.runs.identity import folder_of, identify
from tlcrl.store import archive
from tlcrl.store.folder import find_runs

_QUIET = ("eval.every=0", "wandb.mode=disabled")
# The exploration paper's largest agent. It learns only at the end, so that its replay fills quickly.
_LARGEST = (
    "env=woodhull_heavy", "agent=bdqn", "heads=10", "prior=true", "network.hidden=[512]", "agent.fold_forced=false",
    "agent.decide_every=null", *_QUIET,
)  # fmt: skip


def replay_mb(transitions: int = 30_000) -> tuple[float, float]:
    """All that a full replay of 84×84 frames holds, and its peak on the way, under random signals."""
    from tlcrl.agents.dqn.replay import Replay

    settings, rng = compose("env=woodhull_heavy", f"agent.replay_size={transitions}"), np.random.default_rng(0)
    with contextlib.closing(make_environment(settings)) as env:
        step = env.reset(100)
        tracemalloc.start()
        replay = Replay(env.views[0], (1, 10, 1, 2), 1, settings.agent, rng, choose_device("cpu"))
        for count in range(transitions):
            replay.add(step, None)
            step = env.reset(100 + count) if step.last else env.step(rng.integers(2, size=1))
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return held / 1e6, peak / 1e6


def largest_job(out: Path, steps: int = 30_000) -> None:
    filling = (*_LARGEST, f"agent.learning_starts={steps - 400}", f"out={out}")
    first, resumed = (tlcrl("train", *filling, f"steps={budget}") for budget in (steps, steps + 100))
    print(f"Ten heads with priors on 84×84 peak at {first.peak_mb:.0f} MB, and at {resumed.peak_mb:.0f} MB on resuming")

    checkpoint, settings = find_runs(out)[0].checkpoint_files[0], compose(*filling)
    with contextlib.closing(make_environment(settings)) as env:
        agent = make_agent(settings, env)
    agent.restore(archive.load(checkpoint)["state"]["agent"])
    times = []
    for _ in range(3):
        began = time.perf_counter()
        archive.save(out / "copy.pt", agent.state())
        times.append(time.perf_counter() - began)
    print(
        f"Their checkpoint of {checkpoint.stat().st_size / 1e6:.0f} MB takes at most {max(times):.2f} s to save, "
        f"{max(times) / settings.options.checkpoint_every:.1%} of the time between two"
    )


def growth(out: Path) -> dict[int, Any]:
    """Resident MB by episode, in a run whose replay is full after 100."""
    short = ("env.car_tm=30", "env.max_steps=60", "agent.replay_size=3000", "agent.train_every=16")
    settings = compose(*short, "episodes=1000", "wandb.mode=disabled", "eval.every=20", f"out={out}")
    folder, resident, due = folder_of(settings, identify(settings)), {}, [0.0]

    def look() -> bool:
        if time.monotonic() > due[0]:
            due[0] = time.monotonic() + 1
            resident[folder.status().get("episode", 0) // 200 * 200 + 200] = psutil.Process().memory_info().rss / 1e6
        return False

    job.run(settings, look)
    return {episode: round(mb) for episode, mb in resident.items() if episode <= 1000}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(f"Resident MB by episode: {growth(Path(scratch, 'long'))}", flush=True)
        print("A replay of 30,000 transitions at 84×84 holds {:.1f} MB, and peaks at {:.1f} MB".format(*replay_mb()))
        largest_job(Path(scratch, "largest"))
