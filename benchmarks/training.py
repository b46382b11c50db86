"""Our training against Stable-Baselines3's, per environment step: python -m benchmarks.training [CASE ...] [--cuda]

Ours is a real job in a process of its own. A DQN is timed over one whole period between target copies, after its replay
has filled, and PPO over whole rollouts. Each peer is timed right after the run that it is compared with.
"""

import argparse
import itertools
import multiprocessing
import resource
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tlcrl.composition import compose
from tlcrl.runs import job
from tlcrl.store.folder import find_runs

REPLAY, TARGET_EVERY, EPSILON = 30_000, 5_000, 0.1
ROLLOUT, ROLLOUTS = 2048, 4
_WARM_UP = 100  # updates before the clock starts, in which any compiling is done
_SHRINK_ON_GPU = 5
_VECTOR = ("env=grid_heavy", "abstraction=queue_phase")
_TEN_HEADS = ("agent=bdqn", "heads=10", "prior=true")
# Without yellow every step has a choice, so our PPO has no steps to merge and makes as many updates as the peer.
_PPO_TRAFFIC = (*_VECTOR, "env.yellow=0")
_PPO = (
    "agent=ppo",
    "network.hidden=[64,64]",
    f"agent.rollout_steps={ROLLOUT}",
    "agent.batch_size=64",
    "agent.epochs=10",
)


@dataclass(frozen=True)
class Case:
    overrides: tuple[str, ...]
    shape: tuple[int, ...] = ()  # of the peer's observations; none for PPO, which plays our environment
    shrink: int = 1  # divides our replay and our period alike, which leaves the work in a step as it is


# The eager cases show a run before its `compile_after`.
CASES = {
    "vector": Case((*_VECTOR, "compile_after=0"), (32,)),
    "vector-eager": Case((*_VECTOR, "compile_after=null"), (32,)),
    "50": Case(("env=grid_heavy",), (4, 50, 50)),
    "reuse": Case(("env=grid_heavy",), (4, 50, 50)),
    "84": Case(("env=woodhull_heavy",), (4, 84, 84)),
    "50-ten-heads": Case(("env=grid_heavy", *_TEN_HEADS), (4, 50, 50)),
    "84-ten-heads": Case(("env=woodhull_heavy", *_TEN_HEADS), (4, 84, 84), shrink=10),
    "ppo": Case((*_PPO_TRAFFIC, *_PPO, "compile_after=0")),
    "ppo-eager": Case((*_PPO_TRAFFIC, *_PPO, "compile_after=null")),
}


def same_work(replay: int, target_every: int) -> tuple[str, ...]:
    return (
        *("agent.batch_size=32", "agent.train_every=1", "agent.max_grad_norm=10", "agent.fold_forced=false"),
        *("agent.decide_every=null", "agent.own_reward=false", "network.hidden=[512]", "network.dueling=false"),
        *(f"agent.replay_size={replay}", f"agent.learning_starts={replay - _WARM_UP}"),
        *(f"agent.target_every={target_every}", f"exploration.start={EPSILON}", f"exploration.end={EPSILON}"),
    )


def timed_job(overrides: tuple[str, ...], first: int, last: int) -> tuple[float, float]:
    """Seconds per step between two steps, and the process's peak in MB."""
    steps, times = itertools.count(1), []

    def look() -> bool:  # the job asks once after each step
        if next(steps) in (first, last):
            times.append(time.perf_counter())
        return False

    job.run(compose(*overrides, f"steps={last}", "eval.every=0", "wandb.mode=disabled"), look)
    return (times[1] - times[0]) / (last - first), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def apart(function: Any, *arguments: Any) -> Any:
    """In a fresh process, so that neither side inherits the other's memory or settings."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def ours(name: str, out: Path, device: str) -> tuple[float, float]:
    case = CASES[name]
    overrides = (*case.overrides, f"out={out}", f"device={device}")
    if not case.shape:
        return apart(timed_job, overrides, ROLLOUT, (1 + ROLLOUTS) * ROLLOUT)
    if name == "reuse":
        apart(timed_job, overrides, 1, 10)
        overrides = (*overrides, f"source={find_runs(out)[0].path}")
    shrink = case.shrink if device == "cpu" else _SHRINK_ON_GPU
    replay, period = REPLAY // shrink, TARGET_EVERY // shrink
    return apart(timed_job, (*overrides, *same_work(replay, period)), replay, replay + period)


def theirs(shape: tuple[int, ...], device: str) -> float:
    from benchmarks import peers

    if shape:
        return peers.dqn(shape, REPLAY, TARGET_EVERY, EPSILON, device)
    return peers.ppo(_PPO_TRAFFIC, ROLLOUT, ROLLOUTS, device)


def peak_flops() -> float:
    import torch

    torch.set_num_threads(1)
    matrix = torch.randn(1024, 1024)
    return 2 * 1024**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES)
    parser.add_argument("--cuda", dest="device", action="store_const", const="cuda", default="cpu")
    asked = parser.parse_args()
    print(f"{'':<14}{'ours, ms':>10}{'SB3, ms':>10}{'SB3/ours':>10}{'our MB':>8}")
    for shape, alike in itertools.groupby(asked.cases or CASES, key=lambda name: CASES[name].shape):
        peer = None
        for name in alike:
            with tempfile.TemporaryDirectory() as scratch:
                seconds, peak = ours(name, Path(scratch), asked.device)
            peer = peer or apart(theirs, shape, asked.device)
            print(f"{name:<14}{seconds * 1e3:>10.3f}{peer * 1e3:>10.3f}{peer / seconds:>10.2f}{peak:>8.0f}", flush=True)
    print(f"A large matrix product runs at {peak_flops() / 1e9:.0f} GFLOP/s.")


if __name__ == "__main__":
    main()
