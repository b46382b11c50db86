"""Small real runs."""

import torch

from tlcrl.composition import compose
from tlcrl.runs import job
from tlcrl.runs.identity import folder_of, identify

QUICK = ("env.car_tm=20", "env.max_steps=45", "eval.every=2", "eval.episodes=1")
LEARNER = ("abstraction=queue_phase", "network.hidden=[16]", "agent.learning_starts=10", "agent.target_every=25")


def train(out, *overrides, stop_after=None, config_dir=None):
    settings, polls = compose(f"out={out}", *overrides, config_dir=config_dir), iter(range(10**9))
    job.run(settings, lambda: next(polls) == stop_after)
    return folder_of(settings, identify(settings))


def weights(run):
    return torch.load(run.policy_file(), weights_only=True)["weights"]


def assert_same_run(run, reference):
    assert run.status()["state"] == "done"
    assert run.metrics_file.read_bytes() == reference.metrics_file.read_bytes()
    if reference.policy_file().exists():
        torch.testing.assert_close(weights(run), weights(reference), rtol=0, atol=0)
