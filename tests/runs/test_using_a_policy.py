import re
import xml.etree.ElementTree as ET
from pathlib import Path
from statistics import fmean

import pytest

from tests.runs.jobs import LEARNER, QUICK, train
from tlcrl.cli import main

MANUAL = Path(__file__).parents[2] / "docs" / "evaluation.md"


def delay(tripinfo):
    return fmean(
        float(trip.get("timeLoss")) + float(trip.get("departDelay")) for trip in ET.parse(tripinfo).iter("tripinfo")
    )


@pytest.fixture(scope="module")
def city_run(scenarios, tmp_path_factory):
    city = ("env=sumo", f"env.sumocfg={scenarios}/ingolstadt1/ingolstadt1.sumocfg", "env.end=58200")
    return train(tmp_path_factory.mktemp("city"), "agent=movement_dqn", *city, "episodes=3", "eval.every=0")


def test_evaluate_repeats_the_last_evaluation_and_keeps_sumos_files(tmp_path):
    run = train(tmp_path / "runs", *QUICK, *LEARNER, "heads=2", "episodes=2", "policy_every=1000")
    for row, policy in ((run.rows()[-1], []), (run.rows()[0], ["policy=0"])):
        (seed,), output = row["traffic_seeds"], tmp_path / "a: b, c"
        assert main(["evaluate", f"run={run.path}", f"seeds=[{seed}]", f"sumo_output={output}", *policy]) == 0
        test = run.tests()[-1]
        assert (test["return"], test["delay"]) == (row["return"], pytest.approx(delay(output / f"tripinfo-{seed}.xml")))
        assert {file.name for file in output.glob(f"*-{seed}.xml")} >= {f"signals-{seed}.xml", f"statistics-{seed}.xml"}


def test_evaluating_a_sweep_goes_on_past_an_unfinished_run(tmp_path, capsys):
    done = train(tmp_path, *QUICK, "agent=constant", "episodes=1")
    unfinished = train(tmp_path, *QUICK, *LEARNER, stop_after=3)
    assert main(["evaluate", f"out={tmp_path}"]) == 1
    assert done.tests()[0]["traffic_seeds"] == [2, 3, 4]
    assert f"{unfinished.path.name} was not evaluated" in capsys.readouterr().out


def test_a_movement_policy_plays_on_another_network(city_run, scenarios):
    other = (f"env.sumocfg={scenarios}/ingolstadt7/ingolstadt7.sumocfg", "env.max_steps=40")
    assert main(["evaluate", f"run={city_run.path}", "seeds=2", *other]) == 0
    test = city_run.tests()[-1]
    assert (test["scenario"], test["held_out_demand"]) == ("ingolstadt7", True)
    assert test["throughput"] > 0


def test_other_policies_are_refused_there(tmp_path, capsys):
    run = train(tmp_path, *QUICK, *LEARNER, "episodes=1")
    assert main(["evaluate", f"run={run.path}", "env=woodhull_heavy"]) == 2
    assert "other actions" in capsys.readouterr().err


def test_the_manuals_traci_loop_plays_as_evaluate_does(city_run, scenarios, tmp_path, monkeypatch, capsys):
    assert main(["evaluate", f"run={city_run.path}", "seeds=2"]) == 0
    assert "trips that training used" in capsys.readouterr().out
    (script,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    options = ["--seed", "2", "--tripinfo-output", "trips.xml", "--tripinfo-output.write-unfinished"]
    options += ["--tripinfo-output.write-undeparted", "--time-to-teleport", "-1", "--collision.action", "warn"]
    script = script.replace('"city.sumocfg"', repr([f"{scenarios}/ingolstadt1/ingolstadt1.sumocfg", *options])[1:-1])
    monkeypatch.chdir(tmp_path)
    exec(script.replace("runs/RUN", str(city_run.path)).replace("3600", "600"), {})
    assert delay(tmp_path / "trips.xml") == pytest.approx(city_run.tests()[-1]["delay"])
