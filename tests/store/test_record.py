"""What a run folder says stays true, whatever happens to its inputs, its budget or its neighbours."""

import errno
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.analysis.conftest import no_picture
from tests.runs.jobs import LEARNER, QUICK, assert_same_run, train
from tlcrl.analysis import gallery
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs import job
from tlcrl.runs.policy import Policy
from tlcrl.store.folder import find_runs
from tlcrl.traffic.environment import TrafficEnvironment

TOWN = ("env.sumocfg=town/town.sumocfg", "agent=constant", "eval.every=0", "env.end=100", "wandb.mode=disabled")
ROUTES = Path("town/town.rou.xml")
SMALL = (*QUICK, *LEARNER, "eval.every=5", "wandb.mode=disabled")


@pytest.fixture(autouse=True)
def town(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gallery, "draw", no_picture)
    shutil.copytree(Path(__file__).with_name("format1") / "town", "town")


def thin_out():
    ROUTES.write_text(ROUTES.read_text().replace('period="', 'period="9'))


def test_a_route_file_that_is_edited_during_training_changes_nothing():
    whole, polls = train("whole", *TOWN, "episodes=3"), iter(range(1000))
    job.run(compose(*TOWN, "episodes=3", "out=edited"), lambda: next(polls) == 5 and bool(thin_out()))
    assert 'period="99"' in ROUTES.read_text()
    assert_same_run(find_runs(Path("edited"))[0], whole)


def test_a_run_is_played_and_continued_after_its_scenario_has_moved(tlcrl):
    run = train("runs", *TOWN, "episodes=1")
    tlcrl("evaluate", f"run={run.path}", "seeds=2")
    Path("town").rename("elsewhere")
    assert tlcrl("evaluate", f"run='{run.path}'", "seeds=2").code == 0
    assert run.tests()[0] == run.tests()[1]
    assert "1 extended" in tlcrl("train", *TOWN, "env.sumocfg=elsewhere/town.sumocfg", "episodes=2").text


@pytest.mark.parametrize(
    ("rewrite", "demand"),
    [
        (None, "same"),
        (lambda text: text, "same"),
        (lambda text: "\ufeff" + text.replace("\n", "<!-- -->\r\n").replace('id="', 'id="car_'), "same"),
        (lambda text: text.replace('period="9"', 'period="10"'), "overlapping"),
        (lambda text: text.replace('period="', 'period="9'), "other"),
    ],
    ids=["the very file", "a copy", "saved anew", "one flow changed", "all flows changed"],
)
def test_demand_counts_as_held_out_by_its_contents(tlcrl, rewrite, demand):
    run, routes = train("runs", *TOWN, "episodes=1"), Path("copy.rou.xml") if rewrite else ROUTES
    if rewrite:
        routes.write_text(rewrite(ROUTES.read_text()))
    said = tlcrl("evaluate", f"run={run.path}", "seeds=2", f"env.route_files={routes}").text
    assert (run.tests()[0]["demand"], run.tests()[0]["held_out_demand"]) == (demand, demand == "other")
    assert ("the trips that training used" in said) == (demand == "same")


def test_an_edited_file_is_played_only_when_it_is_named_and_never_as_the_trips_of_training(tlcrl):
    run = train("runs", *TOWN, "episodes=1")
    thin_out()
    assert "town.rou.xml has changed since training" in tlcrl("evaluate", f"run={run.path}", "seeds=2").text
    assert "training used" not in tlcrl("evaluate", f"run={run.path}", "seeds=2", f"env.route_files={ROUTES}").text
    shutil.rmtree("runs/.inputs")
    assert "training used" not in tlcrl("evaluate", f"run={run.path}", "seeds=2").text
    kept, named, uncopied = run.tests()
    assert kept["vehicles"] == run.rows()[0]["vehicles"] > named["vehicles"] == uncopied["vehicles"]
    assert uncopied["overrides"] == ["env.sumocfg (changed since training)"]


def test_a_smaller_budget_loses_no_policy_and_changes_no_ranking(tlcrl):
    def standing():
        assert tlcrl("rank").code == tlcrl("figures").code == 0
        ranks, scores = (pd.read_csv(f"runs/figures/{name}-grid.csv") for name in ("rank-return", "return-scores"))
        return ranks[["label", "return"]].to_dict(), scores[["label", "final", "trained_for"]].to_dict()

    train("runs", *SMALL, "agent.lr=0.1", "episodes=4")
    run = train("runs", *SMALL, "episodes=4")
    policy, before, step = run.policy_file().read_bytes(), standing(), run.status()["env_step"]
    assert train("runs", *SMALL, "episodes=400", stop_after=500).status()["episode"] > 6

    again = tlcrl("train", *SMALL, "episodes=4")
    assert again.code == 0
    assert "done   episode 4/4" in again.text
    assert "already past this budget" in tlcrl("train", *SMALL, "episodes=5").text
    assert run.policy_file().read_bytes() == policy
    assert standing() == before
    assert tlcrl("evaluate", f"run={run.path}", "seeds=2").code == 0
    assert (run.tests()[0]["episode"], run.tests()[0]["env_step"]) == (4, step)

    assert_same_run(train("runs", *SMALL, "episodes=15"), train("whole", *SMALL, "episodes=15"))
    assert standing() == before
    assert Policy.load(run.path, step).content["origin"]["final"] == "4 episodes"


def test_a_torn_test_costs_only_that_test(tlcrl):
    run = train("runs", *SMALL, "episodes=1")
    tlcrl("evaluate", f"run={run.path}", "seeds=2")
    with run.tests_file.open("a") as file:
        file.write('{"kind": "te')
    assert "tests.jsonl is damaged" in tlcrl("evaluate", f"run={run.path}", "seeds=3").text
    assert [json.loads(line)["traffic_seeds"] for line in run.tests_file.read_text().splitlines()] == [[2], [3]]
    assert "damaged" not in tlcrl("figures").text


def test_runs_that_broke_down_are_not_scored_as_if_nothing_had_happened(tlcrl):
    keys = (*SMALL, "loss=squared", "episodes=3")
    train("runs", *keys)
    diverged = train("runs", *keys, "agent.lr=30000")
    with pytest.raises(UserError, match="NaN"):
        train("runs", *keys, "agent.reward_scale=1e37")
    assert diverged.status()["last_loss"]["loss"] > 1e9

    assert re.search(f"{diverged.path.name}.* done .*diverged, with a loss of", tlcrl("status").text)
    drawn = tlcrl("figures").text
    assert "1 failed run left out (NaN)" in drawn
    assert list(pd.read_csv("runs/figures/return-scores-grid.csv")["diverged"]) == [0, 1]
    assert f"{diverged.path.name} diverged" in tlcrl("rank").text
    assert len(pd.read_csv("runs/figures/rank-return-grid.csv")) == 1


def test_an_error_of_the_system_is_not_taken_for_a_full_disk(monkeypatch):
    def fail(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(TrafficEnvironment, "finish", fail)
    with pytest.raises(OSError, match="Too many"):
        train("runs", *TOWN, "episodes=1")
    assert find_runs(Path("runs"))[0].status()["error"] == "OSError: [Errno 24] Too many open files"


def test_a_change_in_a_module_that_the_users_part_imports_is_noticed(tlcrl):
    Path("mine/reward").mkdir(parents=True)
    Path("mine/reward/weighted.yaml").write_text("_target_: weighted_reward.Weighted")
    Path("mine/some_weights").mkdir()
    Path("mine/some_weights/__init__.py").write_text("from .values import WEIGHT")
    Path("mine/some_weights/values.py").write_text("WEIGHT = 1.0")
    Path("mine/weighted_reward.py").write_text(
        "import numpy as np\nclass Weighted:\n    needs = ()\n    def terms(self, snapshot):\n"
        "        from some_weights import WEIGHT\n        return {'green': WEIGHT * np.asarray(snapshot.green)}\n"
    )
    command = ("train", "--config-dir", "mine", *TOWN, "reward=weighted", "episodes=1")
    assert tlcrl(*command).code == 0
    code = find_runs(Path("runs"))[0].record()["code"]
    assert "tlcrl/runs/policy.py" in code
    assert not [name for name in code if name.startswith("numpy")]
    Path("mine/some_weights/values.py").write_text("WEIGHT = 2.0")
    assert "was started: some_weights.values." in tlcrl(*command).text


def test_a_rule_that_was_only_tested_is_in_the_table_of_tests(tlcrl):
    train("runs", *TOWN, "agent=plan", "episodes=0")
    train("runs", *TOWN, "episodes=1")
    assert tlcrl("evaluate", "seeds=2").code == tlcrl("figures").code == 0
    assert set(pd.read_csv("runs/figures/delay-tests-table-town.csv")["label"]) == {"plan", "constant"}
