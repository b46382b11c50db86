"""What Hydra's users expect of a Hydra application."""

import os
import subprocess
import sys
from pathlib import Path

import hydra
import pandas as pd
import pytest
import yaml

from tests.launch.commands import CHECKOUT, LEARNER, SHORT
from tlcrl.composition import compose
from tlcrl.store.folder import find_runs

SEARCH = ("-m", "hydra/sweeper=optuna", *SHORT, *LEARNER, "eval.every=1", "eval.episodes=1", "episodes=1")


def test_cfg_prints_the_composed_job_with_paths_and_ids_as_typed(tlcrl, out):
    job = yaml.safe_load(tlcrl("train", "agent=bdqn", "--cfg", "job", "env.signals=[1_2,3]").text)
    assert (job["heads"], job["out"], job["env"]["signals"]) == (10, str(out), ["1_2", "3"])
    assert yaml.safe_load(tlcrl("train", "--cfg", "job", "--package", "eval").text) == {"every": 5, "episodes": 3}
    assert (
        yaml.safe_load(tlcrl("train", "hydra/launcher=daic", "--cfg", "hydra").text)["hydra"]["launcher"]["pack"] == 2
    )
    assert not out.exists()


def test_info_and_help_describe_the_application(tlcrl):
    assert "agent/bdqn" in tlcrl("train", "agent=bdqn", "--info", "defaults").text
    for flag in ("--help", "--groups"):
        assert "loss: huber, squared" in tlcrl("train", flag).text


def test_bash_completes_groups_and_keys():
    script = """
        eval "$(python train.py -sc install=bash)"
        for COMP_LINE in "python train.py agent=bd" "python train.py env=sumo env.sumoc"; do
            COMP_POINT=${#COMP_LINE} COMP_CWORD=$(($(wc -w <<< "$COMP_LINE") - 1))
            hydra_bash_completion; echo "${COMPREPLY[@]}"
        done
    """
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], cwd=CHECKOUT, env=environment, text=True).split() == [
        "agent=bdqn",
        "env.sumocfg=",
    ]


@pytest.mark.parametrize(("mistake", "words"), [("agent.gama=1", "Did you mean agent.gamma"), ("agent=dnq", "bdqn, ")])
def test_a_mistake_in_a_single_run_is_worded_as_in_a_sweep(tlcrl, mistake, words):
    done = tlcrl("train", mistake)
    assert (done.code, words in done.text) == (2, True)


@pytest.mark.parametrize("mode", [(), ("-m",)])
def test_a_sumocfg_needs_no_env(tlcrl, out, mode):
    town = CHECKOUT / "tests/store/format1/town/town.sumocfg"
    assert tlcrl("train", *mode, f"env.sumocfg={town}", "agent=plan", "episodes=0", "eval.episodes=1").code == 0
    (run,) = find_runs(out)
    assert (run.record()["scenario"], run.config()["reward"]["name"]) == ("town", "delay")


def test_compose_works_inside_another_hydra_application(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert compose("agent=sotl", "reward=pressure").config["reward"]["name"] == "pressure"
        assert hydra.compose("theirs").answer == 42


def test_optuna_searches_on_the_mean_over_seeds_and_the_same_command_repeats_nothing(tlcrl, out):
    command = ("train", *SEARCH, "agent.lr=tag(log,interval(1e-4,1e-1))", "seed=0,1", "hydra.sweeper.n_trials=3")
    done = tlcrl(*command)
    assert done.code == 0, done.text
    runs = pd.DataFrame(
        {"lr": run.config()["agent"]["lr"], "return": run.rows()[-1]["return"]} for run in find_runs(out)
    )
    means = runs.groupby("lr")["return"].mean()
    assert (len(runs), len(means)) == (6, 3)
    best = yaml.safe_load((out / "optimization_results.yaml").read_text())
    assert best["best_value"] == pytest.approx(means.max()) == means[best["best_params"]["agent.lr"]]
    again = tlcrl(*command).text
    assert "4 skipped" in again
    assert " new" not in again


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ((), "name something to search"),
        (("heads=1,2", "hydra.sweeper.metric=q_mean"), "direction=minimize or maximize"),
        (("heads=1,2", "eval.every=0"), "by their evaluations"),
        (("agent.reward_scale=1e36,1e37", "loss=squared", "hydra.sweeper.n_trials=2"), "2 of 2 trials failed"),
    ],
)
def test_a_search_that_cannot_work_says_why(tlcrl, keys, words):
    done = tlcrl("train", *SEARCH, *keys)
    assert (done.code, words in done.text) == (2, True), done.text
