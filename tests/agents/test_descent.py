import copy
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from tests.agents.made_up import agent_for, episode, feed
from tests.agents.test_updates import assert_close
from tlcrl.agents.compiling import what_it_computes
from tlcrl.agents.descent import Descent
from tlcrl.agents.networks.layers import Dense
from tlcrl.agents.optimisers import Adam

LEARNER = ("heads=2", "prior=true", "network.hidden=[16]", "agent.learning_starts=5", "agent.train_every=1")


class Regression(nn.Linear):
    def forward(self, x):
        return (super().forward(x).square().sum(),)


@pytest.mark.parametrize(("decay", "max_norm"), [(0, None), (0.1, 2.0), (0, 1e6)])
def test_our_adam_steps_as_torchs_does(decay, max_norm):
    ours = Regression(5, 3)
    theirs = copy.deepcopy(ours)
    descent = Descent(ours, lambda weights, lr: Adam(weights, lr, (0.8, 0.9), 0.5, decay), max_norm)
    optimiser = torch.optim.AdamW(theirs.parameters(), 0.1, (0.8, 0.9), 0.5, decay)
    for x in torch.randn(5, 4, 5):
        descent.step(0.1, x)
        optimiser.zero_grad()
        theirs(x)[0].backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), max_norm or torch.inf)
        optimiser.step()
    assert_close(ours.parameters(), theirs.parameters())


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = Dense(1024, 1024)

    def forward(self, x):
        return (self.layer(self.layer(x).tanh()).square().mean(),)


def test_a_wide_layer_that_reuses_its_gradients_memory_steps_as_one_that_does_not():
    ours = Twice()
    theirs = copy.deepcopy(ours)
    descent, optimiser = Descent(ours, Adam), Adam(theirs.parameters(), 1e-3)
    for x in torch.randn(3, 4, 1024):
        descent.step(1e-3, x)
        optimiser.zero_grad()
        theirs(x)[0].backward()
        optimiser.step()
    assert "WideProduct" in ours.layer(x).grad_fn.name()
    assert_close(ours.parameters(), theirs.parameters())


def test_compiled_updates_follow_the_eager_ones_and_resume_exactly_from_the_cache(caplog, monkeypatch):
    # A large eps keeps Adam from turning the rounding of a gradient near zero into a whole step.
    keys = (
        *LEARNER,
        "exploration=greedy",
        "agent.max_grad_norm=0.5",
        "optimiser.eps=1e-3",
        "agent.lr_final=0",
        "agent.lr_steps=60",
    )
    (eager, _, env), (whole, *_), (resumed, *_) = (agent_for(*keys, f"compile_after={n}") for n in ("null", 8, 8))
    first, second = (episode(np.random.default_rng(seed), env.views, 20, forced=0.3) for seed in range(2))
    feed(eager, [first])
    feed(whole, [first])
    resumed.restore(copy.deepcopy(whole.state()))
    acted = [[agent.explore(env, None)(step) for step in second] for agent in (eager, whole)]
    feed(eager, [second])
    feed(whole, [second])
    monkeypatch.setattr(torch, "compile", None)
    feed(resumed, [second])

    np.testing.assert_array_equal(*acted)
    assert "cannot be compiled" not in caplog.text
    torch.testing.assert_close(resumed.weights(), whole.weights(), rtol=0, atol=0)
    assert_close(whole.weights().values(), eager.weights().values())
    assert whole.report() == pytest.approx(eager.report(), rel=1e-4)


def test_what_is_compiled_is_told_apart_by_all_that_changes_its_result_but_not_by_its_weights():
    def facts(*layers, rows=4):
        return repr(what_it_computes(nn.Sequential(nn.Linear(3, 3), *layers), torch.randn(rows, 3)))

    variants = [facts(), facts(rows=5), facts(nn.LeakyReLU(0.1)), facts(nn.LeakyReLU(0.2)), facts(nn.Dropout(0.1))]
    assert len(set(variants)) == len(variants)
    assert facts(nn.LeakyReLU(0.1)) == variants[2]


@pytest.mark.thorough
def test_without_a_compiler_a_run_says_what_it_loses_and_trains_as_if_it_never_compiled(tmp_path):
    script = f"""
from tlcrl.composition import compose
from tlcrl.runs import job
for after in (3, "null"):
    job.run(compose("env=chain", *{LEARNER}, "episodes=2", f"compile_after={{after}}", f"out={{after}}x"))
"""
    bare = os.environ | {"CXX": str(tmp_path / "no-compiler"), "TLCRL_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=bare, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("as there is no C++ compiler. Training goes on without") == 1
    tried, never = (file.read_text() for file in tmp_path.glob("*x/*/metrics.jsonl"))
    assert tried == never
    assert '"loss"' in tried
