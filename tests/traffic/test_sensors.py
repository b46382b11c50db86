"""What sensors let a controller see, beside the truth that the reward is given."""

import contextlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.runs.jobs import LEARNER, QUICK, assert_same_run, train
from tests.scenarios.towns import configure, crossroads, flows
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs.assembly import make_environment
from tlcrl.runs.evaluation import evaluate, play
from tlcrl.runs.identity import identify
from tlcrl.runs.trial import Trial

FIELDS = ("ID", "movement", "distance", "lane", "Speed", "Position", "passed", "flow", "pending", "WaitingTime")


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    net = crossroads(tmp_path_factory.mktemp("town"))
    detector = '<inductionLoop id="own" lane="nC_0" pos="-30" period="60" file="out.xml"/>'
    return f"env.sumocfg={configure(net, flows(net, period=30), detector)}", "env.end=200"


def watch(*keys, seed=2, fields=FIELDS, period=6):
    """The true and the sensed snapshots of an episode under a fixed cycle, and its measures."""
    truths, seen = [], []
    reward = SimpleNamespace(needs=(), terms=lambda truth: truths.append(truth) or {"none": np.zeros(1)})
    settings = replace(compose("agent=random", *keys), agent=SimpleNamespace(needs=fields), reward=reward)
    with contextlib.closing(make_environment(settings)) as env:
        step = env.reset(seed)
        while not step.last:
            step = env.step(np.array([len(seen) // period % 2]))
            seen.append(step.snapshot)
        return list(zip(truths, seen, strict=True)), env.finish()


def names(snapshot, chosen=slice(None)):
    return set(snapshot["ID"][chosen].tolist())


def road(snapshot):
    """By vehicle, the edge that it approaches on."""
    movements = snapshot.roads.movements
    return np.array([movements[m].turns[0][0] if m in movements else "" for m in snapshot["movement"].tolist()], str)


def test_connected_vehicles_are_a_share_that_stays_connected_and_measures_are_true(town):
    moments, measures = watch(*town, "sensors=connected", "sensors.share=0.4")
    everyone, connected = (set().union(*(names(moment[side]) for moment in moments)) for side in (0, 1))
    assert 0.25 < len(connected) / len(everyone) < 0.55
    assert all(names(seen) == names(truth) & connected for truth, seen in moments)
    passed = [sum(moment[side]["passed"].sum() for moment in moments) for side in (0, 1)]
    assert 0.2 < passed[1] / passed[0] < 0.6
    assert 0 < moments[-1][1]["flow"].sum() < 0.7 * moments[-1][0]["flow"].sum()
    assert measures == watch(*town)[1]


@pytest.mark.thorough
def test_the_seed_decides_which_vehicles_are_connected_and_the_controller_does_not(town):
    def connected_under(**options):
        return set().union(
            *(names(seen) for _, seen in watch(*town, "sensors=connected", "sensors.share=0.4", **options)[0])
        )

    connected = connected_under()
    assert len(connected_under(period=4) ^ connected) <= 2 < len(connected_under(seed=3) ^ connected)


def test_the_queue_of_unconnected_vehicles_is_estimated_from_the_others(town):
    moments, _ = watch(*town, "sensors=connected")
    guessed, hidden = [], []
    for truth, seen in moments:
        guessed.append(seen["pending"].sum())
        hidden.append(len(names(truth, truth.halted()) - names(seen)))
    assert np.corrcoef(guessed, hidden)[0, 1] > 0.5
    assert np.mean(guessed) == pytest.approx(np.mean(hidden), rel=0.4)
    assert not any(seen["pending"].any() for _, seen in watch(*town, "sensors=connected", "sensors.estimate=false")[0])


def test_a_camera_has_a_range_misses_some_and_blurs_the_rest(town):
    moments, _ = watch(*town, "sensors=camera", "sensors.range=50", "sensors.miss=0.2")
    in_range = found = 0
    errors = []
    for truth, seen in moments:
        is_approaching = truth["movement"] < truth.roads.nowhere
        near = names(truth, is_approaching & (truth["distance"] <= 50))
        assert names(seen, seen["movement"] < truth.roads.nowhere) <= near
        in_range, found = in_range + len(near), found + len(near & names(seen))
        errors.append(seen["Position"] - truth["Position"][np.isin(truth["ID"], seen["ID"])])
    assert found / in_range == pytest.approx(0.8, abs=0.06)
    assert np.concatenate(errors).std() == pytest.approx(2, rel=0.15)


def test_loops_count_between_two_lines_and_know_neither_places_nor_turns(town):
    moments, _ = watch(*town, "sensors=loops", "sensors.distance=80")
    errors, turns = [], [set(), set()]
    for truth, seen in moments:
        reach = np.where(road(truth) == "nC", 30, 80)  # the scenario has a detector there
        assert names(seen) == names(truth, (road(truth) != "") & (truth["distance"] <= reach))
        assert seen["passed"].sum() == truth["passed"].sum()
        true_distance = dict(zip(truth["ID"], truth["distance"], strict=True))
        errors += [abs(true_distance[name] - guess) for name, guess in zip(seen["ID"], seen["distance"], strict=True)]
        to_the_centre = np.hypot(*(seen["Position"] - truth.roads.signals[0].centre).T)
        assert to_the_centre - seen["distance"] == pytest.approx(7.2, abs=0.5)
        for side, snapshot in enumerate((truth, seen)):
            turns[side].add(len(set(snapshot["movement"][road(snapshot) == "wC"].tolist())))
    assert 0.5 < np.mean(errors) < 10
    assert (max(turns[0]), max(turns[1])) == (2, 1)
    with pytest.raises(UserError, match="a loop cannot measure CO2Emission"):
        watch(*town, "sensors=loops", fields=("CO2Emission",))


def test_dead_sensors_hide_whole_approaches(town):
    moments, _ = watch(*town, "sensors.failure=0.5")
    (alive,) = [{edge for _, seen in moments for edge in road(seen).tolist()} - {""}]
    assert len(alive) == 2
    for truth, seen in moments:
        assert names(seen, road(seen) != "") == names(truth, np.isin(road(truth), list(alive)))


def test_the_maximum_red_holds_for_a_blind_rule_and_actuated_loses_its_loops_too(tmp_path):
    demand = '<flow id="side" from="wC" to="Ce" end="100" period="3"/>'
    scenario = (f"env.sumocfg={configure(crossroads(tmp_path), demand)}", "env.end=120", "env.max_red=40")

    def delay(*keys):
        return play(Trial((*scenario, *keys)), [2]).episodes[2]["delay"]

    blind = ("agent=greedy", "sensors.failure=1")
    assert delay("agent=greedy") < delay(*blind) < delay(*blind, "env.max_red=null") / 2
    assert delay("agent=actuated") * 1.3 < delay("agent=actuated", "sensors.failure=1")


def test_training_through_noisy_sensors_resumes_exactly_and_its_policy_keeps_them(tmp_path):
    keys = (*QUICK, *LEARNER, "episodes=2", "sensors=camera", "sensors.miss=0.5", "sensors.failure=0.25")
    whole = train(tmp_path / "whole", *keys)
    train(tmp_path / "parts", *keys, stop_after=70)
    assert_same_run(train(tmp_path / "parts", *keys), whole)
    assert "-camera-" in whole.path.name
    last = whole.rows()[-1]
    assert evaluate(whole.path, last["traffic_seeds"])["return"] == last["return"]
    assert Trial(("sensors.miss=0.1",), whole.path).settings().sensors.failure == 0.25
    assert Trial(("sensors=perfect",), whole.path).settings().sensors.failure == 0


def test_only_imperfect_sensors_are_part_of_a_runs_identity():
    assert not [key for key in identify(compose("sensors=perfect")).settings if key.startswith("sensors")]
    variants = ([], ["sensors.failure=0.1"], ["sensors=loops"], ["sensors=loops", "sensors.distance=50"])
    assert len({identify(compose(*keys)).id for keys in variants}) == len(variants)
    assert "sensors" in compose("env=chain", "sensors=loops").ignored
