"""`workers=N` gives one run N simulators."""

import numpy as np
import psutil
import pytest

from tests.runs.jobs import LEARNER, QUICK, assert_same_run, train
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs.assembly import make_agent, make_environment
from tlcrl.runs.identity import identify
from tlcrl.runs.loop import Loop

# Episodes end when the streets are empty, so the workers drift apart.
UNEVEN = (*QUICK, "env.max_steps=90", "env.car_tm=12", "env.yellow=2", "eval.episodes=3")
AGENTS = {
    "heads, priors, n-step": (*LEARNER, "heads=3", "prior=true", "agent.n_step=2", "workers=2"),
    "ppo": ("agent=ppo", "agent.rollout_steps=25", "agent.batch_size=8", "workers=3"),
}


def trained(run):
    return [row for row in run.rows() if row["kind"] == "train"]


@pytest.mark.parametrize(
    "agent",
    [pytest.param(keys, id=name, marks=[pytest.mark.thorough] * (name == "ppo")) for name, keys in AGENTS.items()],
)
def test_a_run_repeats_and_stopping_it_after_any_step_changes_nothing(tmp_path, agent):
    keys, rng, stops = (*UNEVEN, *agent, "episodes=5", "eval.every=3"), np.random.default_rng(0), 0
    while (run := train(tmp_path / "stopped", *keys, stop_after=rng.integers(330))).status()["state"] == "stopped":
        stops += 1
        assert stops < 100
    assert stops > 3 and len({row["length"] for row in trained(run)}) > 1 and trained(run)[-1]["updates"] > 0
    assert_same_run(run, train(tmp_path / "whole", *keys))


@pytest.mark.parametrize(("half", "whole"), [("episodes=2", "episodes=5"), ("steps=101", "steps=214")])
def test_raising_the_budget_continues_the_run(tmp_path, half, whole):
    keys = (*UNEVEN, *LEARNER, "workers=2", "eval.episodes=1")
    kinds = [row["kind"] for row in train(tmp_path / "raised", *keys, half).rows()]
    assert kinds[-1] == "eval" and (half != "episodes=2" or kinds == ["eval", "train", "train", "eval"])
    assert_same_run(train(tmp_path / "raised", *keys, whole), train(tmp_path / "whole", *keys, whole))


def test_workers_play_the_episodes_that_one_would_and_evaluate_alike(tmp_path):
    one, three = (train(tmp_path, *UNEVEN, "agent=random", "episodes=6", f"workers={n}") for n in (1, 3))
    alone, together = ({row["traffic_seeds"][0]: row["delay"] for row in trained(run)} for run in (one, three))
    shared = alone.keys() & together.keys()
    assert len(shared) >= 4
    assert {seed: together[seed] for seed in shared} == {seed: alone[seed] for seed in shared}
    alone, together = ([row["delay"] for row in run.rows() if row["kind"] == "eval"] for run in (one, three))
    assert len(alone) == 4 and together == alone


def simulators():
    grandchildren = (each for child in psutil.Process().children() for each in child.children())
    return [process for process in grandchildren if process.status() != psutil.STATUS_ZOMBIE]


def test_each_worker_has_a_process_that_ends_with_the_environment():
    settings = compose(*QUICK, "agent=random", "eval.every=0", "workers=3")
    env = make_environment(settings)
    next(Loop(env, make_agent(settings, env), settings.options).rows())
    running = simulators()
    assert len(running) == 3
    env.close()
    psutil.wait_procs(running, timeout=0.5)
    assert not simulators()


def test_one_worker_renames_no_run_and_two_are_another_run():
    settings = compose("workers=1")
    del settings.config["workers"]
    assert identify(settings).id == identify(compose()).id != identify(compose("workers=2")).id


def test_a_task_without_a_simulator_refuses_workers():
    with pytest.raises(UserError, match="workers=2: env=chain has no simulator"):
        compose("env=chain", "workers=2")
