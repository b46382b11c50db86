"""What the launch tests share."""

import subprocess
import sys
import time
from pathlib import Path

import torch

from tlcrl.store.folder import find_runs

CHECKOUT = Path(__file__).parents[2]
SHORT = ("env.car_tm=20", "env.max_steps=40", "eval.every=0", "wandb.mode=disabled")
LEARNER = ("abstraction=queue_phase", "network.hidden=[16]", "agent.learning_starts=8", "agent.batch_size=8")


def start(*arguments, **options):
    """`python train.py` in a process group of its own, as a shell would start it."""
    command = [sys.executable, CHECKOUT / "train.py", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes | options)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)


def states(out):
    return sorted(run.status()["state"] for run in find_runs(out))


def assert_same_results(out, other):
    runs, others = find_runs(out), find_runs(other)
    assert runs
    assert [run.path.name for run in runs] == [run.path.name for run in others]
    for run, twin in zip(runs, others, strict=True):
        assert run.rows()[-1]["updates"] > 0
        assert run.rows() == twin.rows()
        weights, twin_weights = (
            tensors_in(torch.load(folder.policy_file(), weights_only=True)) for folder in (run, twin)
        )
        assert weights
        torch.testing.assert_close(weights, twin_weights, rtol=0, atol=0)


def tensors_in(saved):
    if isinstance(saved, dict):
        return [tensor for value in saved.values() for tensor in tensors_in(value)]
    return [saved] if isinstance(saved, torch.Tensor) else []
