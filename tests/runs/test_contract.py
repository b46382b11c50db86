"""What the loop does for a learner of the user's, and what it refuses."""

import random
from collections import deque

import numpy as np
import pytest
import torch

from tests.runs.jobs import assert_same_run, train
from tlcrl.composition import compose
from tlcrl.config.identity import identity_of
from tlcrl.errors import UserError
from tlcrl.runs import assembly, preflight
from tlcrl.runs.evaluation import evaluate


class Gambler:
    """Draws from every source of chance, and saves none of them."""

    def __init__(self, lr):
        self.lr, self.recent = lr, deque([np.float32(random.random())], maxlen=3)

    def build(self, env, stream):
        self.policy, self.own = torch.nn.Linear(env.views[0].shape[0], 1), stream("own")
        return self

    def start(self, env, rng):
        return lambda step: self.explore(env, rng, step)

    def explore(self, env, rng, step):
        draws = [rng.random() for _ in range(1 + int(self.policy.bias.item() * 1e4) % 3)]
        luck = sum(draws) + random.random() + np.random.rand() + torch.rand(()).item()
        return np.array([int(1000 * luck) % 2])

    def learn(self, before, after):
        self.recent.append(np.float32(after.reward[0] + self.own.random() + np.random.rand()))
        self.policy.bias.data += self.lr * sum(self.recent)

    def report(self):
        return {"recent": sum(self.recent)}

    def state(self):
        return {"policy": self.policy.state_dict(), "recent": self.recent}

    def restore(self, state):
        self.policy.load_state_dict(state["policy"])
        self.recent = state["recent"]


class Hoarder(Gambler):
    def state(self):
        return {"memory": [self.policy]}


class Demanding(Gambler):
    def build(self, env, banana):
        return self


class Unfinished(Gambler):
    def build(self, env):
        return self


class Unbuilt:
    def start(self, env, rng): ...
    def learn(self, before, after): ...


class Vague(Gambler):
    def explore(self, env, rng, step):
        return np.array([0.5])


def own(learner):
    return "env=chain", f"agent._target_={__name__}.{learner.__name__}", "episodes=6", "eval.every=2"


def test_a_learner_that_saves_no_generator_resumes_exactly_and_is_not_moved_by_evaluation(tmp_path):
    whole, rng, stops = train(tmp_path / "whole", *own(Gambler)), np.random.default_rng(0), 0
    while (run := train(tmp_path / "stopped", *own(Gambler), stop_after=rng.integers(30))).status()["state"] != "done":
        stops += 1
    assert stops > 5
    assert_same_run(run, whole)
    trained = [row for row in whole.rows() if row["kind"] == "train"]
    assert train(tmp_path, *own(Gambler), "eval.every=0").rows() == trained
    assert train(tmp_path, *own(Gambler), "seed=1").rows() != whole.rows()
    assert evaluate(whole.path, whole.rows()[-1]["traffic_seeds"])["return"] == whole.rows()[-1]["return"]


def test_an_agent_keeps_only_the_keys_and_groups_that_it_takes():
    settings = compose(*own(Gambler), "heads=4", "agent.gamma=0.5")
    assert {"heads", "network", "optimiser", "agent.gamma"} <= set(settings.ignored)
    assert identity_of(settings, None).id == identity_of(compose(*own(Gambler)), None).id
    assert identity_of(settings, None).id != identity_of(compose(*own(Gambler), "agent.lr=0.5"), None).id


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (Hoarder, r"state\(\)\['memory'\]\[...\] is a Linear, which cannot be saved"),
        (Demanding, "asks for banana, but can only be given env, "),
        (Unfinished, "Unfinished has no policy"),
        (Unbuilt, "a learner needs build"),
    ],
)
def test_a_breach_of_the_contract_is_found_before_a_job_starts(learner, message):
    with pytest.raises(UserError, match=message):
        preflight.check(compose(*own(learner)))


def test_requests_that_are_no_actions_are_refused(tmp_path):
    with pytest.raises(UserError, match="not a whole number for each of 1 signals"):
        train(tmp_path, *own(Vague))


def test_only_q_values_can_be_reused(tmp_path):
    source = train(tmp_path, "env=chain", "agent=ppo", "episodes=1")
    with pytest.raises(UserError, match="only the policy of a DQN"):
        preflight.check(compose("env=chain", f"source={source.path}"))


def test_a_gpu_that_torch_has_no_kernels_for_is_not_chosen(monkeypatch, caplog):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nMore advice")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert assembly.choose_device("auto").type == "cpu"
    assert "cannot run on this GPU (CUDA error: no kernel image is available)" in caplog.text
    with pytest.raises(UserError, match=r"device=cuda: .* cannot run on this GPU"):
        assembly.choose_device("cuda")


def test_the_memory_estimate_includes_cuda():
    on_cpu, on_gpu = (preflight.check(compose("env=chain", f"device={name}")).memory_bytes for name in ("cpu", "cuda"))
    assert on_gpu - on_cpu >= 2**30
