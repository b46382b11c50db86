import itertools
import time
from pathlib import Path

import pytest

from tests.launch.commands import start, states, wait_until
from tlcrl.composition import Composer
from tlcrl.store.folder import find_runs

# The published ones only scale these down; tests/test_results.py checks them.
# The leaderboard needs all its maps; tests/analysis/test_leaderboard.py runs it on a small one.
STUDIES = [name for name in Composer().options("experiment") if not name.startswith(("results_", "leaderboard"))]
FIGURES = {
    "quickstart": ["return"],
    "pretrain": ["delay"],
    "cities": ["delay-cologne1", "delay-cologne8", "delay-ingolstadt1"],
    "exploration_grid": ["exploration-figure4"],
    "exploration_woodhull": ["exploration-figure5"],
    "exploration_eastchester": ["exploration-figure6"],
    "exploration_woodhull_heavy": ["exploration-figure7", "exploration-figure8"],
    "exploration_eastchester_heavy": ["exploration-figure9"],
    "reuse_learning_rates": ["reuse-figure2", "reuse-figure3"],
    "reuse_abstractions": ["reuse-figure4", "reuse-figure5"],
    "reuse_queue_to_matrix": ["reuse-figure6", "reuse-figure7"],
    "reuse_matrix_to_matrix": ["reuse-figure8"],
}
QUICK = ("quickstart", "exploration_grid", "reuse_abstractions", "reuse_queue_to_matrix")
TINY = ("seed=0", "env.max_steps=12", "episodes=2", "eval.episodes=1", "wandb.mode=disabled")
SMALL_LEARNER = ("network.hidden=[8]", "agent.learning_starts=16", "agent.batch_size=4", "agent.replay_size=100")
TWO_STAGES = ("experiment=reuse_queue_to_matrix", *TINY, *SMALL_LEARNER, "agent.lr=1e-4", "policy_every=10")


@pytest.mark.parametrize(
    "study", [pytest.param(name, marks=[pytest.mark.thorough] * (name not in QUICK)) for name in STUDIES]
)
def test_every_study_runs_at_a_tiny_budget_and_yields_its_figures(tlcrl, out, study, request):
    if study == "cities":
        Path("maps").symlink_to(request.getfixturevalue("scenarios"))
    done = tlcrl("train", f"experiment={study}", *TINY, *SMALL_LEARNER, "policy_every=15")
    assert done.code == 0, done.text
    assert set(states(out)) == {"done"}
    assert all(run.studies() == [study] for run in find_runs(out))
    done = tlcrl("figures")
    assert done.code == 0, done.text
    for figure, suffix in itertools.product(FIGURES[study], ("png", "pdf", "csv")):
        assert list((out / "figures").glob(f"*{figure}*.{suffix}")), done.text


@pytest.mark.parametrize(
    ("study", "jobs"), [("exploration_grid", 66), pytest.param("reuse_queue_to_matrix", 85, marks=pytest.mark.thorough)]
)
def test_a_dry_run_counts_and_prices_the_full_study(tlcrl, out, study, jobs):
    def total(*more):
        text = tlcrl("train", f"experiment={study}", "dry_run=true", *more).text
        _, count, hours, *_ = next(line for line in text.splitlines() if line.startswith("total")).split()
        return int(count), float(hours)

    count, hours = total()
    assert count == jobs
    assert 0 < total("episodes=10")[1] < hours / 2
    assert not out.exists()


def test_a_study_takes_another_option_of_a_group_whose_keys_it_sets(tlcrl):
    done = tlcrl(
        "train", "experiment=exploration_grid", "reward=delay", "exploration=ucb", "agent=bdqn", "--cfg", "job"
    )
    assert "builtin:reward.delay" in done.text
    assert "fold_forced: false" in done.text


def test_a_study_of_the_users_own_runs_as_saved_on_windows(tlcrl, out, own):
    study = "# @package _global_\nepisodes: 1\nhydra:\n  sweeper:\n    params:\n      agent: random,constant\n"
    (own.folder / "experiment").mkdir()
    (own.folder / "experiment" / "mine.yaml").write_text(study, encoding="utf-8-sig", newline="\r\n")
    done = tlcrl("train", "--config-dir", own.folder, "experiment=mine", "env.max_steps=5", "wandb.mode=disabled")
    assert done.code == 0, done.text
    assert [run.status()["episode"] for run in find_runs(out)] == [1, 1]


def test_targets_reuse_each_policy_of_their_own_seeds_source_and_are_then_skipped(tlcrl, out):
    done = tlcrl("train", *TWO_STAGES, "seed=0,1", "source_policy=0,2,3,final")
    assert done.code == 0, done.text
    assert "2 omitted" in done.text  # the sources end at step 24
    records = {record["id"]: record for record in (run.record() for run in find_runs(out))}
    targets = [record for record in records.values() if record["source"]]
    assert sorted(target["source"]["step"] for target in targets) == [0, 0, 20, 20, 24, 24]
    assert all(records[target["source"]["id"]]["seed"] == target["seed"] for target in targets)
    assert "10 runs: 10 done" in tlcrl("status").text
    assert ": 10 skipped" in tlcrl("train", *TWO_STAGES, "seed=0,1", "source_policy=0,2,3,final").text


def test_a_target_fails_with_its_source_and_is_trained_once_that_is_mended(tlcrl, out, own):
    command = ("train", *TWO_STAGES, "source_policy=final", "episodes=6", *own.arguments, "reward.fate=raise")
    assert "did not finish" in tlcrl(*command).text
    own.gate.unlink()
    assert tlcrl(*command).code == 0
    assert "3 runs: 3 done" in tlcrl("status").text


@pytest.mark.thorough
def test_a_target_waits_for_a_source_that_another_command_is_training(tlcrl, out, own):
    command = (
        *TWO_STAGES,
        "source_policy=final",
        "episodes=6",
        *own.arguments,
        "hydra.launcher.n_jobs=2",
        f"out={out}",
    )
    with start(*command, "source_policy=0") as first:
        wait_until(lambda: own.reached() == 2)
        with start(*command) as second:
            assert "2 already queued or running" in second.stdout.readline() + second.stdout.readline()
            wait_until(lambda: len(list(out.glob(".waiting/*/launch.json"))) == 2)
            time.sleep(1)
            own.gate.unlink()
            assert second.wait() == 0, second.stdout.read()
        first.communicate()
    assert states(out) == ["done"] * 4
