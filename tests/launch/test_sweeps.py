import os
import re
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from tests.launch.commands import LEARNER, SHORT, assert_same_results, start, states, wait_until
from tlcrl.composition import compose
from tlcrl.launch import scheduler
from tlcrl.launch.ownership import Run
from tlcrl.launch.report import seconds_left
from tlcrl.launch.snapshot import take_snapshot
from tlcrl.store.folder import find_runs

BASELINE = ("-m", "agent=random", *SHORT)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (["heads=4,0"], ["heads=0", "1"]),
        (["prior=true,maybe"], ["prior=maybe", "true or false"]),
        (["agent=dqn,bdnq"], ["agent=bdnq", "bdqn, "]),
        (["env.box=50,10"], ["env.box"]),
        (["agent.replay_size=1000,100000000000"], ["agent.replay_size=100000000000", "memory"]),
        (["heads=0", "agent.gama=0.9", "seed=0,-1"], ["heads=0", "Did you mean agent.gamma", "seed=-1"]),
        (["agent.period=10"], ["agent.period: no such key"]),
        (["hydra.launcher.n_jobs=0"], ["hydra.launcher.n_jobs=0"]),
        (["hydra.launcher.partition=general"], ["hydra.launcher.partition", "launcher is local"]),
        (["hydra/launcher=joblib"], ["local", "slurm"]),
        (["hydra/launcher=submitit_local"], ["use local, slurm"]),
        (["hydra/launcher=slurm"], ["no SLURM controller"]),
    ],
)
def test_mistakes_are_reported_in_one_message_before_any_job_starts(tlcrl, out, mistake, words):
    done = tlcrl("train", "-m", *mistake)
    assert done.code == 2
    assert done.text.count("error:") == 1
    assert all(word in done.text for word in words), done.text
    assert not out.exists()


def test_several_values_without_m_say_how_to_sweep(tlcrl):
    assert "Add -m" in tlcrl("train", "heads=4,10").text


def test_keys_that_an_agent_ignores_are_dropped_aloud_and_make_no_duplicates(tlcrl, out):
    done = tlcrl("train", "-m", "agent=bdqn,constant", "heads=4,10", "agent.period=10", "dry_run=true", *SHORT)
    assert "agent=constant ignores heads" in done.text
    assert "agent=bdqn ignores agent.period" in done.text
    assert "3 runs in" in done.text
    assert not out.exists()


def test_a_sweep_gives_what_single_runs_give_and_leaves_nothing_else_behind(tlcrl, out, tmp_path):
    done = tlcrl("train", "-m", "seed=0,1", "episodes=2", *SHORT, *LEARNER)
    assert done.code == 0
    assert all(f"{run.path.name}  done" in done.text for run in find_runs(out))
    for seed in (0, 1):
        assert tlcrl("train", f"seed={seed}", "episodes=2", *SHORT, *LEARNER, f"out={tmp_path / 'alone'}").code == 0
    assert_same_results(out, tmp_path / "alone")
    assert not list(Path.cwd().iterdir())
    assert len(list(out.iterdir())) == 2


def test_the_same_command_skips_extends_and_adds_only_what_is_missing(tlcrl, out):
    tlcrl("train", *BASELINE, "episodes=1")
    (first,) = find_runs(out)
    written = first.metrics_file.stat().st_mtime_ns
    assert "1 new, 1 skipped" in tlcrl("train", *BASELINE, "episodes=1", "seed=0,1").text
    assert first.metrics_file.stat().st_mtime_ns == written
    assert "2 extended" in tlcrl("train", *BASELINE, "episodes=2", "seed=0,1").text
    assert [len(run.rows()) for run in find_runs(out)] == [2, 2]


def test_a_change_of_the_users_code_is_reported_once_and_restarts_only_when_asked(tlcrl, out, own):
    command = ("train", *BASELINE, *own.arguments, "seed=0,1", "episodes=1", "reward.fate=none")
    tlcrl(*command)
    own.module.write_text(own.module.read_text() + "# edited\n")
    done = tlcrl(*command)
    assert (done.code, done.text.count("own_reward")) == (2, 1)
    assert "2 set aside and restarted" in tlcrl(*command, "on_change=restart").text
    assert len(list(out.glob(".set-aside/*/1/metrics.jsonl"))) == 2


def test_a_failed_or_killed_job_stops_no_other_and_is_retried(tlcrl, out, own):
    command = ("train", *BASELINE, *own.arguments, "reward.fate=kill,raise,none", "episodes=3")
    done = tlcrl(*command)
    assert done.code == 1
    assert states(out) == ["done", "failed", "failed"]
    for text in (done.text, tlcrl("status").text):
        assert "killed by SIGKILL" in text
        assert re.search("fate_raise-seed0-.* failed .*the reward broke", text)
        assert "log.txt" in text
    own.gate.unlink()
    done = tlcrl(*command)
    assert done.code == 0
    assert "2 retried after failing, 1 skipped" in done.text


def test_the_pool_keeps_to_its_cores_and_ctrl_c_loses_nothing(tlcrl, out, own, tmp_path):
    command = ("-m", "seed=0,1", "episodes=3", *SHORT, *LEARNER, *own.arguments)
    one_core = {min(os.sched_getaffinity(0))}
    with start(*command, f"out={out}", preexec_fn=lambda: os.sched_setaffinity(0, one_core)) as sweep:
        wait_until(own.reached)
        assert "1 running, 1 queued" in tlcrl("status").text
        assert "2 already queued or running" in tlcrl("train", *command).text
        os.killpg(sweep.pid, signal.SIGINT)
        assert "2 stopped" in sweep.communicate()[0]
    assert sweep.returncode == 130
    assert find_runs(out)[0].checkpoint_files[0].exists()
    own.gate.unlink()
    assert "1 new, 1 resumed" in tlcrl("train", *command).text
    tlcrl("train", *command, f"out={tmp_path / 'straight'}")
    assert_same_results(out, tmp_path / "straight")


@pytest.mark.parametrize("how", ["cancel", "usr2", "kill"])
def test_status_tells_how_a_single_run_was_ended(tlcrl, out, own, how):
    with start("agent=constant", *SHORT, *own.arguments, f"out={out}") as run:
        wait_until(own.reached)
        if how == "cancel":
            assert tlcrl("cancel").code == 0
        else:
            run.send_signal(signal.SIGUSR2 if how == "usr2" else signal.SIGKILL)
        run.communicate()
    assert run.returncode == {"cancel": 143, "usr2": 128 + signal.SIGUSR2, "kill": -9}[how]
    assert ("1 failed" if how == "kill" else "1 stopped") in tlcrl("status").text
    assert find_runs(out)[0].checkpoint_files[0].exists() == (how != "kill")


def test_jobs_save_and_end_when_their_pool_is_killed(out, own):
    with start(*BASELINE, *own.arguments, f"out={out}") as sweep:
        wait_until(own.reached)
        assert psutil.Process(sweep.pid).children()
        sweep.kill()
    wait_until(lambda: states(out) == ["stopped"])


def test_clean_frees_the_checkpoints_of_finished_runs_only(tlcrl, out, own):
    tlcrl(
        "train", "-m", *SHORT, *LEARNER, *own.arguments, "reward.fate=none,raise", "episodes=3", "checkpoint_every=1e-3"
    )
    done, failed = sorted(find_runs(out), key=lambda run: run.status()["state"])
    tlcrl("clean", "dry_run=true")
    assert done.checkpoint_files[0].exists()
    assert "in 1 finished run" in tlcrl("clean").text
    assert not any(file.exists() for file in done.checkpoint_files)
    assert done.policy_file().exists()
    assert len(done.rows()) == 3
    assert failed.checkpoint_files[0].exists()


def test_a_run_that_was_copied_off_the_cluster_goes_on_here(tlcrl, out):
    tlcrl("train", *BASELINE, "episodes=1")
    (run,) = find_runs(out)
    run.report(state="running")
    run.hand_over(job_id="7_0", uid=0)
    assert "SLURM could not be asked" in tlcrl("status").text
    done = tlcrl("train", *BASELINE, "episodes=2")
    assert (done.code, len(run.rows())) == (0, 2)


def test_time_left_weighs_queued_runs_by_their_effort():
    def run(state, **status):
        return Run(None, state, "", status, {})

    running = [run("running", effort=10, fraction=0.25, seconds=50, eta=150)] * 2  # 20 s for a unit of effort
    assert seconds_left(running) == 150
    assert seconds_left([*running, run("queued", effort=10), run("queued", effort=1)]) == 150 + (200 + 20) / 2


def test_status_without_runs_says_what_to_do(tlcrl):
    done = tlcrl("status")
    assert done.code == 2
    assert "tlcrl train" in done.text


def test_names_show_what_differs_within_a_sweep_and_a_single_run_finds_its_folder(tlcrl, out):
    keys = (*SHORT, *LEARNER, "episodes=0")
    tlcrl("train", "-m", *keys, "reward=delay,wait", "agent.lr=2.5e-5,0.01")
    assert [run.path.name.rpartition("-seed0")[0] for run in find_runs(out)] == [
        f"grid-dqn-queue_phase-lr{lr}-{reward}" for lr in ("0.000025", "0.01") for reward in ("delay", "wait")
    ]
    assert "1 skipped" in tlcrl("train", *keys, "reward=wait", "agent.lr=0.01").text


def test_a_rule_without_chance_runs_once_for_all_seeds(tlcrl, out):
    command = ("train", "-m", "agent=constant,max_pressure,random", "episodes=1", *SHORT)
    assert "every seed: 4" in tlcrl(*command, "seed=1,2,3").text
    assert [run.record()["settings"]["agent.name"] for run in find_runs(out)] == ["constant", "max_pressure"] + [
        "random"
    ] * 3
    assert "1 new, 5 skipped" in tlcrl(*command, "seed=0,1,2,3").text


def test_cancel_on_a_copy_leaves_the_original_alone(tlcrl, out, own, tmp_path):
    with start(*BASELINE, *own.arguments, f"out={out}") as sweep:
        wait_until(own.reached)
        copy = shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns("*.draft"))
        assert "No run is queued or running" in tlcrl("cancel", f"out={copy}").text
        assert "1 stopped" in tlcrl("status", f"out={copy}").text
        assert "1 running" in tlcrl("status").text
        assert "1 stopped" in tlcrl("cancel").text
        sweep.communicate()


@pytest.mark.parametrize(
    ("scontrol", "code"),
    [("exec sleep 5", 2), ("echo 'Slurmctld(primary) at head is DOWN'", 2), ("echo 'no configuration' >&2; exit 1", 0)],
    ids=["slow", "down", "not configured"],
)
def test_a_sweep_stays_off_a_login_node_whose_controller_does_not_answer(
    tlcrl, out, tmp_path, monkeypatch, scontrol, code
):
    (program := tmp_path / "scontrol").write_text(f"#!/bin/sh\n{scontrol}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("TLCRL_LAUNCHER")
    monkeypatch.setattr(scheduler, "PATIENCE", 0.5)
    done = tlcrl("train", *BASELINE, "episodes=0")
    assert (done.code, out.exists(), "hydra/launcher=local" in done.text) == (code, not code, bool(code))
    assert tlcrl("train", *BASELINE, "episodes=0", "hydra/launcher=local").code == 0


def test_the_snapshot_holds_the_users_parts_and_no_other_package_on_the_path(own, tmp_path, monkeypatch):
    for name in (
        "loaded/site_library/__init__.py",
        "loaded/site_library-1.0.dist-info/METADATA",
        "loose/bare_library.py",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
        monkeypatch.syspath_prepend(tmp_path / Path(name).parts[0])
    (own.folder / "own_helper.py").touch()
    own.module.write_text(own.module.read_text() + "import bare_library, own_helper, site_library\n")
    take_snapshot(tmp_path / "code", tmp_path / "runs", [compose("reward=gated", config_dir=own.folder)])
    assert {path.name for path in (tmp_path / "code").iterdir()} == {
        "tlcrl",
        "own_reward.py",
        "own_helper.py",
        "commit.json",
    }
    assert (tmp_path / "code/tlcrl/launch/pool.py").exists()
