"""Whole episodes in SUMO."""

import contextlib
import subprocess
import sys
import xml.etree.ElementTree as ET
from itertools import groupby
from statistics import fmean

import numpy as np
import pytest

from tlcrl.composition import compose
from tlcrl.runs.assembly import baseline_controller, make_environment
from tlcrl.runs.loop import play_through

SAFE = ("env.decision_interval=5", "env.yellow=3", "env.min_green=7", "env.max_red=120")


def environment(*overrides):
    return contextlib.closing(make_environment(compose(*overrides)))


def steps_of(env, choose, seed=2, **options):
    steps = [env.reset(seed, **options)]
    while not steps[-1].last:
        steps.append(env.step(np.array([choose(len(steps) - 1)])))
    return steps, env.finish()


def play_baseline(*overrides, output=None):
    settings = compose(*overrides)
    with contextlib.closing(make_environment(settings)) as env:
        return play_through(env, baseline_controller(settings.agent, env, np.random.default_rng(0)), 2, output)


def spans(path):
    states = [row.get("state") for row in ET.parse(path).iter("tlsState")]
    return [(state, len(list(run))) for state, run in groupby(states)]


def test_a_switch_shows_six_seconds_of_yellow_ignores_requests_and_is_charged_once(tmp_path):
    with environment("env.max_steps=20") as env:
        steps, measures = steps_of(env, lambda t: int(t == 3 or t > 5), output=tmp_path)
        first, second = env.actions[0]
    assert spans(tmp_path / "signals-2.xml") == [(first, 3), (first.replace("G", "y"), 6), (second, 11)]
    assert [step.executed[0] for step in steps[1:]] == [0] * 3 + [1] * 17
    assert [step.legal[0].sum() for step in steps[:12]] == [1] + [2] * 3 + [1] * 6 + [2] * 2
    assert (measures["switches"], measures["reward_switch"]) == (1, -1.5)


def test_nothing_of_the_lights_survives_a_reset():
    with environment("env.max_steps=30") as env:
        (first, before), (second, after) = (steps_of(env, lambda t: int(t > 27)) for _ in range(2))
    assert before == after
    np.testing.assert_array_equal(first[0].frames, second[0].frames)


def test_the_matrix_and_reward_agree_with_what_sumo_says_of_each_vehicle():
    with environment("env.box=40") as env:
        step, speeds = env.reset(3), {}
        for second in range(90):
            step, vehicle = env.step(np.array([second // 30 % 2])), env.api.vehicle
            matrix, reward = np.zeros((40, 40)), -1.5 * (second in (30, 60))
            for name in vehicle.getIDList():
                (x, y), speed = vehicle.getPosition(name), vehicle.getSpeed(name)
                if 20 <= x < 180 and 20 < y <= 180:  # the crossing is at (100, 100)
                    matrix[int((180 - y) // 4), int((x - 20) // 4)] += 1
                    reward -= 0.2 * (round(speeds.get(name, 0) - speed, 6) >= 4.5)
                    reward -= 0.3 * max(0, 1 - speed / vehicle.getAllowedSpeed(name))
                    reward -= 0.3 * {0: 0, 1: 0.5}.get(vehicle.getWaitingTime(name), 1)
                speeds[name] = speed
            assert step.reward[0] == pytest.approx(reward)
            lights = step.frames[0][0] - matrix
            state = env.api.trafficlight.getRedYellowGreenState("centre")
            north_east_south_west = lights[[18, 19, 21, 20], [19, 21, 20, 18]]
            assert north_east_south_west == pytest.approx([{"G": 0.8, "y": 0.5, "r": 0.2}[light] for light in state])
            assert np.count_nonzero(lights) == 4


def test_delay_counts_vehicles_that_arrived_are_driving_or_never_got_in(tmp_path):
    with environment("env.cars=120", "env.car_tm=100", "env.max_steps=150") as env:
        steps, measures = steps_of(env, lambda _: 0, output=tmp_path)
    trips = ET.parse(tmp_path / "tripinfo-2.xml").findall("tripinfo")
    kinds = {(float(trip.get("depart")) >= 0, float(trip.get("arrival")) >= 0) for trip in trips}
    assert kinds == {(True, True), (True, False), (False, False)}
    assert len(trips) == measures["vehicles"] == 120
    assert measures["delay"] == pytest.approx(
        fmean(float(t.get("timeLoss")) + float(t.get("departDelay")) for t in trips)
    )
    assert (steps[-1].truncated, steps[-1].terminal, measures["teleports"]) == (True, False, 0)
    assert measures["return"] == pytest.approx(sum(step.reward[0] for step in steps))


def test_an_episode_ends_when_the_last_vehicle_has_arrived():
    with environment("env.cars=10", "env.car_tm=30", "reward=throughput") as env:
        steps, measures = steps_of(env, lambda t: t // 20 % 2)
    assert (steps[-1].terminal, steps[-1].truncated) == (True, False)
    assert measures["throughput"] == measures["return"] == 10


def test_the_delay_reward_adds_up_to_the_delay():
    measures = play_baseline("agent=constant", "reward=delay", "reward.blocking=0", "env.car_pr=0.6")
    assert -measures["return"] == pytest.approx(measures["delay"] * measures["vehicles"], rel=0.02)


def test_a_gridlock_ends_an_episode_that_has_no_limit():
    with environment("env.max_steps=null", "env.decision_interval=10") as env:
        steps, _ = steps_of(env, lambda _: 0)
    assert steps[-1].truncated


def test_teleports_are_counted_when_switched_on():
    with environment("env.teleport=20", "env.max_steps=100") as env:
        assert steps_of(env, lambda _: 0)[1]["teleports"] > 0


def test_a_warm_up_fills_the_roads_and_hands_over_safely_during_yellow(tmp_path):
    with environment("env.warmup=43", "env.max_steps=20", "abstraction=queue", *SAFE) as env:
        steps, _ = steps_of(env, lambda _: 0, output=tmp_path)
    assert steps[0].frames[0].sum() > 0
    assert min(seconds for state, seconds in spans(tmp_path / "signals-2.xml") if "y" in state) >= 3


def test_traffic_follows_the_seed():
    with environment("env.max_steps=60") as env:
        first, again, other = (steps_of(env, lambda _: 0, seed)[1] for seed in (5, 5, 6))
    assert first == again != other


@pytest.mark.parametrize("overrides", [(), ("abstraction=movement", "reward=delay", *SAFE)])
def test_traci_and_libsumo_give_identical_episodes(overrides):
    results = []
    for backend in ("libsumo", "traci"):
        with environment(f"env.backend={backend}", "env.max_steps=40", *overrides) as env:
            env.reset(2)
            assert (env.call(lambda api: getattr(api, "__name__", "")) == "libsumo") == (backend == "libsumo")
            steps, measures = steps_of(env, lambda t: t // 9 % 2)
        results.append(([step.frames[0].tolist() for step in steps], measures))
    assert results[0] == results[1]


@pytest.mark.parametrize("agent", ["actuated", "webster", "sotl", "greedy", "max_pressure"])
def test_adaptive_baselines_beat_random_under_the_same_timing_rules(agent, tmp_path):
    traffic = ("env.car_tm=900", "env.car_pr=0.35", *SAFE)
    measures = play_baseline(f"agent={agent}", *traffic, output=tmp_path)
    assert measures["delay"] < play_baseline("agent=random", *traffic)["delay"]
    shown = spans(tmp_path / "signals-2.xml")[:-1]
    assert all(seconds == 3 if "y" in state else seconds >= 7 for state, seconds in shown)
    assert abs(measures["switches"] - len(shown) / 2) <= 1


def test_the_plan_is_left_as_the_network_has_it(tmp_path):
    play_baseline("agent=plan", "env.yellow=6", output=tmp_path)
    assert [seconds for _, seconds in spans(tmp_path / "signals-2.xml")[:4]] == [42, 3, 42, 3]


def test_a_missing_system_library_names_its_package(tmp_path):
    (tmp_path / "libGL.so.1").write_text("not a library")
    script = "from tlcrl.traffic.host import import_libsumo; import_libsumo()"
    done = subprocess.run(
        [sys.executable, "-c", script], env={"LD_LIBRARY_PATH": tmp_path}, capture_output=True, text=True
    )
    assert "apt-get install libgl1" in done.stderr
