import xml.etree.ElementTree as ET
from statistics import fmean

import pytest

from tests.runs.jobs import QUICK, train
from tests.scenarios.towns import configure, crossroads
from tlcrl.cli import main
from tlcrl.composition import compose, override_stored
from tlcrl.runs.trial import Trial


def delay(tripinfo):
    trips = ET.parse(tripinfo).iter("tripinfo")
    return fmean(float(trip.get("timeLoss")) + float(trip.get("departDelay")) for trip in trips)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return f"env.sumocfg={configure(crossroads(tmp_path_factory.mktemp('town')))}", "env.end=150"


def test_a_rule_is_played_with_no_run_and_compared_with_the_plan(town, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["evaluate", "agent=plan", *town, "seeds=[2,3]", "sumo_output=plan"]) == 0
    capsys.readouterr()
    assert main(["evaluate", "agent=max_pressure", *town, "seeds=[2,3]", "sumo_output=rule"]) == 0
    shown = dict(zip(*(line.split() for line in capsys.readouterr().out.splitlines()), strict=True))
    plan, rule = ([delay(tmp_path / name / f"tripinfo-{seed}.xml") for seed in (2, 3)] for name in ("plan", "rule"))
    assert (shown["delay"], shown["worst_episode"]) == (f"{fmean(rule):.2f}", f"{max(rule):.2f}")
    assert (shown["vs_plan"], shown["locks"]) == (f"{fmean(rule) / fmean(plan) - 1:+.1%}", "0")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["plan", "rule"]


def test_a_sweep_gives_a_key_only_to_the_agents_that_have_it(town, tmp_path, capsys):
    sweep = ("agent=plan,constant", "agent.period=15,40", "env.scale=1,2")
    assert main(["evaluate", "-m", *sweep, *town, "seeds=2", f"sumo_output={tmp_path}"]) == 0
    lines = capsys.readouterr().out.splitlines()[1:]
    delays = [delay(folder / "tripinfo-2.xml") for folder in sorted(tmp_path.iterdir())]
    assert len(set(delays)) == len(lines) == 6
    assert "constant agent.period=40 env.scale=2" in lines[-1]
    assert f"{delays[-1] / delays[1] - 1:+.1%}" in lines[-1]


def test_a_sweep_over_a_run_adds_a_test_for_each_value(tmp_path):
    run = train(tmp_path, *QUICK, "agent=constant", "episodes=0", "eval.every=0")
    assert main(["evaluate", "-m", f"run={run.path}", "env.car_pr=0.1,0.9", "seeds=2", "plan=false"]) == 0
    few, many = run.tests()
    assert (few["overrides"], many["overrides"]) == (["env.car_pr=0.1"], ["env.car_pr=0.9"])
    assert few["vehicles"] < many["vehicles"]


def test_a_rule_beside_another_keeps_its_presets_interval_unless_one_is_typed():
    guest = Trial(("agent=plan", "env.max_steps=90", "env.yellow=4")).beside("advanced_max_pressure").settings().env
    assert (guest.decision_interval, guest.max_steps, guest.yellow) == (15, 6, 4)
    typed = Trial(("agent=plan", "env.decision_interval=3")).beside("advanced_max_pressure").settings().env
    assert typed.decision_interval == 3


def test_a_run_from_generated_towns_takes_its_timing_to_a_real_network(town):
    stored = compose("env=towns", "env.decision_interval=2", "env.priority={bus:3}", "env.min_green={j0:9}").config
    for elsewhere in (town, ["env=towns"]):
        env = override_stored(stored, elsewhere)["env"]
        assert (env["decision_interval"], env["priority"], env["min_green"]) == (2, {"bus": 3}, {})
    assert override_stored(stored, ["env=grid"])["env"]["decision_interval"] == 1


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["agent=dqn"], "has to learn first"),
        (["agent=plan", "env.car_pr=0.1,0.2"], "Add -m"),
        (["agent=plan", "run=somewhere"], "Name what to evaluate"),
        (["run=somewhere", "agent.period=3"], "add agent=NAME"),
        (["-m", "agent=plan,constant", "agent.perod=3"], "agent.perod: no such key"),
        (["-m", "agent=plan", "env.car_pr=interval(0,1)"], "List the values"),
    ],
)
def test_a_mistake_is_named(keys, words, capsys):
    assert main(["evaluate", *keys]) == 2
    assert words in capsys.readouterr().err
