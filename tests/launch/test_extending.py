"""The examples of docs/extending.md and docs/learner.md, saved outside the package and run as those pages say."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.launch.commands import assert_same_results, start, wait_until
from tests.runs.jobs import train
from tlcrl.cli import main
from tlcrl.composition import compose
from tlcrl.config.own_code import own_modules
from tlcrl.runs.policy import Policy
from tlcrl.store.folder import find_runs
from tlcrl.traffic.simulator import import_libsumo

DOCS = Path(__file__).parents[2] / "docs"
BLOCKS, OWN_LEARNER = (
    re.findall(r"```\w+\n(.*?)```", (DOCS / page).read_text(), re.DOTALL) for page in ("extending.md", "learner.md")
)
LEARNER, CONTROLLER, JOINT = (shlex.split(command)[1:] for command in BLOCKS[0].splitlines())
SHORT = ("env.car_tm=40", "env.max_steps=90", "episodes=2", "eval.episodes=1", "wandb.mode=disabled")


@pytest.fixture
def mine(tmp_path):
    for block in (*BLOCKS, *OWN_LEARNER):
        if name := re.search(r"^# (mine/\S+)$", block, re.MULTILINE):
            (tmp_path / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name[1]).write_text(block)
    return tmp_path / "mine"


@pytest.mark.thorough
def test_a_learner_of_the_users_own_parts_trains_and_is_played_again(tlcrl, out, mine):
    command = [mine if word == "mine" else word for word in LEARNER]
    done = tlcrl(*command, *SHORT, "heads=2", "prior=true", "agent.learning_starts=20", "policy_every=1000")
    assert done.code == 0, done.text
    (run,) = find_runs(out)
    trained = [row for row in run.rows() if row["kind"] == "train"][-1]
    assert trained["return"] == trained["reward_co2"] < 0
    assert trained["turns"] == trained["env_step"] // 20
    assert trained["loss"] > 0
    first, last = (torch.load(run.policy_file(step), weights_only=True)["weights"] for step in (0, None))
    assert [tuple(weight.shape) for weight in last.values()] == [(64, 18), (64,), (4, 64), (4,)] * 2
    assert all(torch.equal(first[name], last[name]) == name.startswith("prior") for name in last)

    evaluate = [Path(sys.executable).with_name("tlcrl"), "evaluate", f"run={run.path}", "seeds=2"]
    assert "--config-dir" in subprocess.run(evaluate, capture_output=True, text=True, check=False).stderr
    mistyped = subprocess.run([*evaluate, "--config-dir", f"{mine}x"], capture_output=True, text=True, check=False)
    assert "no such folder" in mistyped.stderr
    subprocess.run([*evaluate, "--config-dir", mine], check=True)
    assert run.tests()[0]["reward_co2"] < 0


def test_a_controller_of_the_users_own_runs_beside_a_baseline(tlcrl, out, mine):
    done = tlcrl(*(mine if word == "mine" else word for word in CONTROLLER), *SHORT)
    assert done.code == 0, done.text
    constant, own = (run.rows()[-1] for run in find_runs(out))
    assert own["switches"] > 0
    assert own["vehicles"] == constant["vehicles"]
    assert own["delay"] != constant["delay"]
    assert tlcrl("figures", "metric=reward_co2").code == 0


def test_both_families_train_weights_for_each_signal_with_an_optimiser_of_the_users(mine, tmp_path):
    keys = [word for word in JOINT if "=" in word and not word.startswith("agent=")]
    for agent in (("agent=bdqn", "prior=true", "agent.learning_starts=10"), ("agent=ppo", "agent.rollout_steps=20")):
        run = train(tmp_path, *keys, *agent, "steps=45", "eval.every=0", "policy_every=100", config_dir=mine)
        first, last = (next(iter(Policy.load(run.path, step).content["weights"].values())) for step in (0, None))
        assert (first != last).flatten(1).any(1).tolist() == [True] * 5


def test_the_manuals_learner_is_swept_killed_resumed_evaluated_replayed_attached_and_plotted(
    tlcrl, out, mine, tmp_path
):
    assert len(OWN_LEARNER[0].splitlines()) < 100
    sweep, evaluate, figures = (
        [mine if word == "mine" else word for word in shlex.split(line)[1:]] for line in OWN_LEARNER[2].splitlines()
    )
    sweep += ["episodes=6", "env.max_steps=70", "eval.every=6", "eval.episodes=1", "checkpoint_every=0.05"]
    killed = start(*sweep[1:], f"out={out}")
    wait_until(
        lambda: killed.poll() is not None or any(f.read_bytes().count(b"\n") > 2 for f in out.glob("*/metrics*"))
    )
    assert killed.poll() is None, killed.communicate()[0]
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    wait_until(lambda: "running" not in tlcrl("status").text)
    assert any(run.status()["state"] != "done" and run.checkpoint_files[1].exists() for run in find_runs(out))
    for where in (out, tmp_path / "whole"):
        done = tlcrl(*sweep, f"out={where}")
        assert done.code == 0, done.text
    assert_same_results(out, tmp_path / "whole")

    run, _ = find_runs(out)
    assert tlcrl(*evaluate, f"seeds={run.rows()[-1]['traffic_seeds'][0]}").code == 0
    assert run.tests()[-1]["delay"] == run.rows()[-1]["delay"]
    assert tlcrl(*figures, "metric=loss", f"into={tmp_path}/figures").code == 0
    assert list(tmp_path.glob("figures/**/*loss*.png"))
    film = tmp_path / "film.gif"
    assert main(["replay", "--config-dir", str(mine), f"run={run.path}", "start=5", "seconds=4", f"to={film}"]) == 0
    assert film.read_bytes().startswith(b"GIF")

    scenario, api = compose("env=eastchester_heavy").env, import_libsumo()
    api.start(["sumo", "-n", str(scenario.layout().net), "-r", ",".join(map(str, scenario.routes(2, True, tmp_path)))])
    try:
        signals = Policy.load(run.path).attach(api)
        for _ in range(30):
            api.simulationStep()
            signals.step()
        assert [api.trafficlight.getProgram(name) for name in api.trafficlight.getIDList()] == ["online"] * 5
    finally:
        api.close()


def test_the_library_trains_without_the_command_line(tmp_path):
    subprocess.run([sys.executable, "-c", BLOCKS[-1]], cwd=tmp_path, check=True)
    assert [run.status()["state"] for run in find_runs(tmp_path / "runs")] == ["done"]


def test_own_code_is_found_in_nested_folders_without_init_files(tmp_path, monkeypatch):
    (folder := tmp_path / "laboratory" / "rules").mkdir(parents=True)
    (folder / "mine.py").write_text("from . import shared")
    (folder / "shared.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert own_modules(["laboratory.rules.mine.Rule"]) == {
        "laboratory.rules.mine": folder / "mine.py",
        "laboratory.rules.shared": folder / "shared.py",
    }
