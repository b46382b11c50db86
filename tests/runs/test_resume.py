"""Whatever happens to a run, it ends as an uninterrupted one would."""

import multiprocessing
import os
import resource
import signal
import time

import numpy as np
import pytest

from tests.agents.made_up import JOINT
from tests.runs.jobs import LEARNER, QUICK, assert_same_run, train
from tlcrl.errors import UserError
from tlcrl.store.folder import RunBusyError, find_runs
from tlcrl.traffic.environment import TrafficEnvironment

SAFE = ("env.decision_interval=2", "env.min_green=3", "env.yellow=3", "env.max_red=40")
AGENTS = {
    "matrix, heads, priors": (
        "heads=3", "prior=true", "env.box=36", "network.hidden=[8]", "agent.learning_starts=20", "agent.batch_size=4",
        "agent.replay_size=60", "agent.target_every=90",
    ),
    "noisy, prioritized": (*LEARNER, "exploration=noisy", "agent.priority_exponent=0.6", "agent.replay_size=50"),
    "movement": ("agent=movement_dqn", "reward=delay", "agent.learning_starts=10", "agent.batch_size=8", *SAFE),
    "ppo": ("agent=ppo", "agent.rollout_steps=25", "agent.batch_size=8", *SAFE),
    "ppo, matrix, RMSprop": (
        "agent=ppo", "abstraction=matrix", "env.box=36", "network.hidden=[8]", "agent.rollout_steps=60",
        "optimiser=rmsprop",
    ),
    "all signals together": (*LEARNER, JOINT, "heads=2", "prior=true", "agent.replay_size=60"),
    "random": ("agent=random",),
    "sotl": ("agent=sotl", *SAFE),
}  # fmt: skip
FURTHER = ("ppo, matrix, RMSprop", "all signals together", "sotl")
SMALL = (*QUICK, *LEARNER, "episodes=4")


@pytest.mark.parametrize(
    "agent",
    [pytest.param(keys, id=name, marks=[pytest.mark.thorough] * (name in FURTHER)) for name, keys in AGENTS.items()],
)
def test_stopping_after_any_step_changes_nothing(tmp_path, agent):
    keys, rng, stops = (*QUICK, *agent, "episodes=5"), np.random.default_rng(0), 0
    while (run := train(tmp_path / "stopped", *keys, stop_after=rng.integers(70))).status()["state"] == "stopped":
        stops += 1
        assert stops < 100
    assert stops > 3
    assert_same_run(run, train(tmp_path / "whole", *keys))


@pytest.mark.parametrize(("half", "whole"), [("episodes=3", "episodes=6"), ("steps=107", "steps=214")])
def test_raising_the_budget_continues_the_run(tmp_path, half, whole):
    short = train(tmp_path / "raised", *QUICK, *LEARNER, half)
    assert short.rows()[-1]["kind"] == "eval"
    raised = train(tmp_path / "raised", *QUICK, *LEARNER, whole)
    assert raised == short
    assert_same_run(raised, train(tmp_path / "whole", *QUICK, *LEARNER, whole))


def test_an_episode_that_sumo_does_not_repeat_starts_over_and_is_logged_once(tmp_path, monkeypatch, caplog):
    keys = (*QUICK, *LEARNER, "eval.every=0", "episodes=2")
    stopped_at = train(tmp_path, *keys, stop_after=25).status()["env_step"]
    reset = TrafficEnvironment.reset
    monkeypatch.setattr(TrafficEnvironment, "reset", lambda env, seed: reset(env, seed + 1))
    first, second = train(tmp_path, *keys).rows()
    assert "Episode 1 went differently" in caplog.text
    assert (first["episode"], second["episode"]) == (1, 2)
    assert first["env_step"] == stopped_at + first["length"] > first["length"]


def in_child(*arguments, before=lambda: None):
    child = multiprocessing.get_context("fork").Process(target=lambda: (before(), train(*arguments)))
    child.start()
    return child


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.thorough)])
def test_kills_at_random_moments_change_nothing(tmp_path, kills):
    keys = (
        *QUICK,
        *LEARNER,
        "heads=2",
        "prior=true",
        f"episodes={20 + 4 * kills}",
        "checkpoint_every=0.02",
        "policy_every=500",
    )
    reference, rng = train(tmp_path / "whole", *keys), np.random.default_rng(0)
    metrics = tmp_path / "killed" / reference.path.name / "metrics.jsonl"
    # By progress rather than by the clock, so that all of them land in the run on any machine.
    for progress in np.sort(rng.random(kills)) * 0.7 * reference.metrics_file.stat().st_size:
        child = in_child(tmp_path / "killed", *keys)
        while child.is_alive() and not (metrics.exists() and metrics.stat().st_size > progress):
            time.sleep(0.002)
        time.sleep(rng.random() * 0.06)
        os.kill(child.pid, signal.SIGKILL)
        child.join()
        assert child.exitcode == -signal.SIGKILL
    assert list((tmp_path / "killed").glob("*/checkpoint*.pt"))
    assert_same_run(train(tmp_path / "killed", *keys), reference)


def damage(path):
    content = bytearray(path.read_bytes())
    start = content.index(b"data/0") + 200
    content[start : start + 4] = b"\x01\x02\x03\x04"
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [damage, lambda path: path.write_bytes(path.read_bytes()[:5000])])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, harm, caplog):
    for _ in range(2):
        run = train(tmp_path / "harmed", *SMALL, stop_after=70)
    harm(run.checkpoint_files[0])
    assert_same_run(train(tmp_path / "harmed", *SMALL), train(tmp_path / "whole", *SMALL))
    assert "checkpoint.pt is damaged" in caplog.text


def test_with_no_good_checkpoint_the_run_fails_clearly_and_keeps_its_rows(tmp_path):
    run = train(tmp_path, *SMALL, stop_after=120)
    rows = run.rows()
    damage(run.checkpoint_files[0])
    with pytest.raises(UserError, match=r"damaged.*restart=true"):
        train(tmp_path, *SMALL)
    assert run.rows() == rows != []
    assert run.status()["state"] == "failed"


def test_rows_lost_from_under_a_checkpoint_come_back_from_it(tmp_path):
    run = train(tmp_path / "harmed", *SMALL, stop_after=120)
    run.metrics_file.write_bytes(run.metrics_file.read_bytes().partition(b"\n")[2])
    assert_same_run(train(tmp_path / "harmed", *SMALL), train(tmp_path / "whole", *SMALL))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_full_disk_is_a_clear_error_and_the_run_goes_on_afterwards(tmp_path):
    keys = (*SMALL, "network.hidden=[512]")
    run = train(tmp_path / "full", *keys, stop_after=70)
    in_child(
        tmp_path / "full", *keys, before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    ).join()
    assert run.status()["state"] == "failed"
    assert run.status()["error"] == f"Cannot write to {run.checkpoint_files[0]}: File too large"
    assert_same_run(train(tmp_path / "full", *keys), train(tmp_path / "whole", *keys))


def test_a_nan_loss_fails_the_run_and_logs_no_nan(tmp_path):
    with pytest.raises(UserError, match="NaN"):
        train(tmp_path, *SMALL, "loss=squared", "agent.reward_scale=1e37")
    (run,) = find_runs(tmp_path)
    assert b"NaN" not in run.metrics_file.read_bytes()
    assert not run.policy_file().exists()


def test_two_processes_cannot_write_one_run(tmp_path):
    run = train(tmp_path, *SMALL, stop_after=5)
    with run.locked(), pytest.raises(RunBusyError):
        train(tmp_path, *SMALL)
    assert run.status()["state"] == "stopped"


def test_starting_afresh_sets_the_old_run_aside(tmp_path):
    old = train(tmp_path, *SMALL).metrics_file.read_bytes()
    run = train(tmp_path, *SMALL, "episodes=1", "restart=true")
    assert find_runs(tmp_path) == [run]
    assert run.rows()[-1]["episode"] == 1
    assert (tmp_path / ".set-aside" / run.path.name / "1" / "metrics.jsonl").read_bytes() == old
