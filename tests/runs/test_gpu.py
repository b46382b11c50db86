"""Every learner with device=cuda. `make test ARGS='-m gpu'` runs these."""

import pytest

from tests.baselines.test_presets import SHORT
from tests.runs.jobs import assert_same_run, train
from tests.scenarios import cityflow_town
from tlcrl.runs.evaluation import evaluate

pytestmark = pytest.mark.gpu

_SOON = ("agent.learning_starts=10", "agent.train_every=2")
LEARNERS = {
    "matrix": ("agent=bdqn", "heads=3", "prior=true", "agent.max_grad_norm=1", *_SOON),
    "prioritized": ("abstraction=queue", "agent.priority_exponent=0.6", "agent.n_step=3", *_SOON),
    "noisy": ("abstraction=queue", "exploration=noisy", "optimiser=rmsprop", *_SOON),
    "movement": ("agent=movement_dqn", *_SOON),
    "fine_tuned": ("agent=movement_dqn", "source=pretrained", "agent.trial_episodes=0", *_SOON),
    "reuse": ("agent=movement_dqn", "source=pretrained", "agent.trial_episodes=0", "agent.fine_tune=false", *_SOON),
    "ppo": ("agent=ppo", *SHORT["ippo"]),
    "ppo_matrix": ("agent=ppo", "abstraction=matrix", *SHORT["ippo"]),
    **{agent: (f"agent={agent}", *keys) for agent, keys in SHORT.items()},
}


@pytest.fixture(params=LEARNERS)
def keys(request, tmp_path):
    town = f"env.sumocfg={cityflow_town.build(tmp_path)}", "env.all_red=0", "env.max_steps=25"
    return *LEARNERS[request.param], *town, "eval.every=2", "eval.episodes=1"


def test_a_stopped_run_resumes_exactly(keys, tmp_path):
    keys = *keys, "device=cuda", "episodes=3"
    reference = train(tmp_path / "whole", *keys)
    assert reference.rows()[-1]["updates"] > 0
    assert train(tmp_path / "cut", *keys, stop_after=65).status()["state"] == "stopped"
    assert_same_run(train(tmp_path / "cut", *keys), reference)


def test_a_run_moves_between_devices_and_plays_alike_on_the_cpu(keys, tmp_path):
    for episodes, device in enumerate(("cuda", "cpu", "cuda"), 1):
        run = train(tmp_path / "runs", *keys, f"device={device}", f"episodes={episodes}")
    last = run.rows()[-1]
    assert (last["kind"], last["episode"]) == ("eval", 3)
    if "agent=ippo" not in keys:  # which draws its actions
        assert evaluate(run.path, last["traffic_seeds"])["delay"] == pytest.approx(last["delay"], rel=0.05)


def test_the_first_updates_are_those_of_the_cpu(tmp_path):
    keys = *LEARNERS["matrix"], "exploration.end=1", "env.max_steps=60", "episodes=1", "eval.every=0"
    on_cpu, on_gpu = (train(tmp_path / device, *keys, f"device={device}").rows()[-1] for device in ("cpu", "cuda"))
    assert on_gpu["loss"] == pytest.approx(on_cpu["loss"], rel=1e-3)
    assert on_gpu["q_mean"] == pytest.approx(on_cpu["q_mean"], rel=1e-3)
