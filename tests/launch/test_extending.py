"""The examples of docs/extending.md, saved outside the package and run as that page says."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tlcrl.store.folder import find_runs

MANUAL = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
BLOCKS = re.findall(r"```\w+\n(.*?)```", MANUAL, re.DOTALL)
LEARNER, CONTROLLER = (shlex.split(command)[1:] for command in BLOCKS[0].splitlines())
SHORT = ("env.car_tm=40", "env.max_steps=90", "episodes=2", "eval.episodes=1", "wandb.mode=disabled")


@pytest.fixture
def mine(tmp_path):
    for block in BLOCKS:
        if name := re.search(r"^# (mine/\S+)$", block, re.MULTILINE):
            (tmp_path / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name[1]).write_text(block)
    return tmp_path / "mine"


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


def test_the_library_trains_without_the_command_line(tmp_path):
    subprocess.run([sys.executable, "-c", BLOCKS[-1]], cwd=tmp_path, check=True)
    assert [run.status()["state"] for run in find_runs(tmp_path / "runs")] == ["done"]
