"""`tlcrl train` against Stable-Baselines3, per environment step: python -m benchmarks.training [CASE ...]

Ours is timed from within a real run, over one whole period between target copies after the replay has filled.
"""

import functools
import json
import os
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import tlcrl
from tlcrl.agents.dqn.exploration import Choice, EpsilonGreedy
from tlcrl.composition import compose
from tlcrl.store.folder import find_runs

REPLAY, TARGET_EVERY, EPSILON = 30_000, 5_000, 0.1
SAME_WORK = (
    "agent.batch_size=32",
    "agent.train_every=1",
    f"agent.replay_size={REPLAY}",
    f"agent.learning_starts={REPLAY}",
    f"agent.target_every={TARGET_EVERY}",
    "agent.max_grad_norm=10",
    "agent.fold_forced=false",
    f"exploration.start={EPSILON}",
    f"exploration.end={EPSILON}",
    "eval.every=0",
)
_TEN_HEADS = ("agent=bdqn", "heads=10", "prior=true")
CASES = {  # our overrides, and the shape of an observation
    "vector": (("env=grid_heavy", "abstraction=queue_phase"), (32,)),
    "50": (("env=grid_heavy",), (4, 50, 50)),
    "reuse": (("env=grid_heavy",), (4, 50, 50)),
    "84": (("env=woodhull_heavy",), (4, 84, 84)),
    "50-ten-heads": (("env=grid_heavy", *_TEN_HEADS), (4, 50, 50)),
    "84-ten-heads": (("env=woodhull_heavy", *_TEN_HEADS), (4, 84, 84)),
}
_TIMES = "TLCRL_BENCH_TIMES"


class Stopwatch(EpsilonGreedy):
    """Notes the time at the first choice after each target copy."""

    def choose(self, choice: Choice) -> np.ndarray:
        if choice.step // TARGET_EVERY not in _periods_seen:
            _periods_seen.add(choice.step // TARGET_EVERY)
            with Path(os.environ[_TIMES]).open("a") as file:
                print(json.dumps([choice.step, time.perf_counter()]), file=file)
        return super().choose(choice)


_periods_seen: set[int] = set()


def ours(*overrides: str) -> float:
    """Seconds per step."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ[_TIMES] = f"{scratch}/times"
        timing = ("exploration._target_=benchmarks.training.Stopwatch", f"steps={REPLAY + TARGET_EVERY + 20}")
        tlcrl("train", *SAME_WORK, *timing, *overrides, "wandb.mode=offline", f"out={scratch}")
        *_, (first, began), (last, ended) = map(json.loads, Path(os.environ[_TIMES]).read_text().splitlines())
    return (ended - began) / (last - first)


def arithmetic_limit(*overrides: str) -> float:
    """Seconds for the multiplications that a step cannot avoid, at the rate of one large matrix product.

    They are the forward passes of a batch and its next states, of one state to act on and of the targets that one
    step uses up, and a backward pass at twice a forward one. Two convolutions on sparse frames are left out.
    """
    from tlcrl.agents.networks.convolution import Conv
    from tlcrl.agents.networks.layers import Dense
    from tlcrl.runs.assembly import make_agent, make_environment

    settings = compose(*overrides, *SAME_WORK)
    env = make_environment(settings)
    agent: Any = make_agent(settings, env)
    env.close()
    layers = [layer for layer in agent.q.network.modules() if isinstance(layer, Dense | Conv)]
    products = sum(
        layer.weight.numel() * (layer.sides[0] * layer.sides[1] if isinstance(layer, Conv) else 1)
        for layer in layers[2 if len(env.views[0].shape) > 1 else 0 :]
    )
    return 2 * products * (4 * 32 + 1 + REPLAY / TARGET_EVERY) / _peak_flops()


@functools.cache
def _peak_flops() -> float:
    import torch

    matrix = torch.randn(1024, 1024)
    return 2 * 1024**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))


def main(names: list[str]) -> None:
    from benchmarks.peers import stable_baselines  # the timed runs import this module too

    peer = functools.cache(stable_baselines)
    print(f"{'':<14}{'ours, ms':>10}{'SB3, ms':>10}{'SB3/ours':>10}{'limit, ms':>11}")
    for name in names:
        overrides, shape = CASES[name]
        with tempfile.TemporaryDirectory() as scratch:
            if name == "reuse":
                tlcrl("train", *overrides, "steps=10", "eval.every=0", "wandb.mode=disabled", f"out={scratch}")
            seconds = ours(*overrides, *(f"source={run.path}" for run in find_runs(Path(scratch))))
        theirs, limit = peer(shape, REPLAY, TARGET_EVERY, EPSILON), arithmetic_limit(*overrides)
        row = f"{seconds * 1e3:>10.3f}{theirs * 1e3:>10.3f}{theirs / seconds:>10.2f}{limit * 1e3:>11.3f}"
        print(f"{name:<14}{row}", flush=True)
    print(f"A large matrix product runs at {_peak_flops() / 1e9:.0f} GFLOP/s.")


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
