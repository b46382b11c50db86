"""The published states, rewards and rule on a real network's roads, with made-up vehicles."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from tlcrl.agents.rules.advanced import AdvancedMaxPressure
from tlcrl.composition import compose
from tlcrl.interface import Step
from tlcrl.runs.assembly import make_environment
from tlcrl.traffic.lane_counts import LaneCounts, LaneSegments, PressureDemand, QueueLength, QueuePressure
from tlcrl.traffic.resco import LaneWaits, QueueDifference, TotalWait, TurnPressure
from tlcrl.traffic.snapshot import Snapshot

# A's lanes, clockwise from the north: each arm's right, straight and left lane. Green 0 is east-west straight.
LANES = [f"{road}_{lane}" for road in ("pA", "BA", "rA", "wA") for lane in range(3)]
NORTH, EAST, WEST = (LANES.index(lane) for lane in ("pA_1", "BA_1", "wA_1"))


@pytest.fixture(scope="module")
def env(town):
    with closing(make_environment(compose("agent=random", *town))) as env:
        yield env


def car(name, lane, speed=0.0, distance=10.0, stood=0.0, heads_for=None):
    return name, lane, speed, distance, stood, heads_for or lane


def snapshot(env, *cars, time=10.0):
    roads, (names, lanes, speeds, distances, stood, targets) = env.roads, map(np.array, zip(*cars, strict=True))
    movement_of = {lane: number for number, movement in roads.movements.items() for lane in movement.incoming}
    fields = {
        "ID": names,
        "Speed": speeds,
        "distance": distances,
        "WaitingTime": stood,
        "AllowedSpeed": speeds * 0 + 10,
    }
    fields["lane"] = np.array([roads.lanes.get(lane, len(roads.lanes)) for lane in lanes])
    fields["movement"] = np.array([movement_of.get(lane, roads.nowhere) for lane in targets])
    fields["LanePosition"] = np.array([roads.lengths.get(lane, 0) for lane in lanes]) - distances
    green = np.zeros(2, int)
    return Snapshot(roads, time, 10, green, green + 20.0, green, green > 0, fields)


def by_lane(**values):
    return [values.get(lane, 0) for lane in LANES]


def test_a_vehicle_once_halted_waits_on_while_it_moves_and_is_forgotten_when_it_leaves(env):
    state, reward = LaneWaits(frames=1), TotalWait(seconds=224, limit=4)
    steps = [
        snapshot(env, car("a", "wA_1", stood=4), car("b", "wA_1", 8), time=10),
        snapshot(env, car("a", "wA_1", 2), car("b", "wA_1", 8), time=20),
        snapshot(env, car("a", "AB_1", 9), car("b", "wA_1", stood=1), time=30),  # at the next signal, a starts afresh
        snapshot(env, car("b", "wA_1", 5), time=10),  # another episode
    ]
    frames, rewards = [state.observe(step) for step in steps], [reward.terms(step)["wait"] for step in steps]
    rows = [[1, 4, 1, 8 / 20], [1, 14, 1, 10 / 20], [0, 1, 1, 0], [1, 0, 0, 5 / 20]]
    np.testing.assert_allclose([frame[0, WEST, 1:] * 28 for frame in frames], rows, rtol=1e-6)
    np.testing.assert_allclose(np.multiply(rewards, -224), [[4, 0], [14, 0], [1, 0], [0, 0]])
    assert frames[0][0, :, 0].tolist() == [1] + [0] * 11
    assert reward.terms(snapshot(env, car("c", "wA_1", stood=999), time=1000))["wait"][0] == -4


def test_a_turns_pressure_counts_the_next_road_only_if_a_signal_ends_it(env):
    cars = [car(f"w{i}", "wA_1", stood=1) for i in range(3)] + [
        car("next", "AB_2", stood=1),
        car("out", "Aw_1", stood=1),
    ]
    frame = TurnPressure(frames=1).observe(snapshot(env, *cars))[0]
    turn_from = env.roads.approaches.turn_lanes[0].argmax(axis=0)
    assert frame[turn_from, 0].tolist() == by_lane(wA_1=2, pA_2=-1, rA_0=-1)
    assert frame[turn_from, 1].tolist() == by_lane(wA_1=1, BA_1=1)  # right turns are never stopped, and do not count
    assert frame[turn_from[NORTH], 2:].tolist() == [0, 1, 0, 0]
    assert sum(QueueDifference().terms(snapshot(env, *cars)).values()).tolist() == [-2, -1]


def test_counts_pressures_and_demands(env):
    cars = [car("a", "wA_1"), car("b", "wA_1"), car("near", "wA_1", 9, 99), car("far", "wA_1", 9, 101)]
    cars += [car("upstream", "elsewhere", 9, 60, heads_for="pA_1"), *(car(f"n{i}", "AB_0") for i in range(6))]
    now, bits = snapshot(env, *cars), by_lane(wA_1=1, BA_1=1)
    assert LaneCounts(frames=1).observe(now)[0].tolist() == bits + by_lane(wA_1=4, pA_1=1)
    pressures, demands = by_lane(wA_1=2 - 2, pA_2=-2, rA_0=-2), by_lane(wA_1=1, pA_1=1)
    np.testing.assert_allclose(PressureDemand(frames=1).observe(now)[0], bits + pressures + demands)
    thirds = LaneSegments(frames=1, segments=3).observe(now)[0, 12:].reshape(3, 2, 12)
    assert thirds[:, 0].tolist() == [by_lane(wA_1=2, pA_1=1), by_lane(), by_lane(wA_1=2)]
    assert thirds[:, 1].sum(axis=1).tolist() == [0, 0, 6]
    assert QueueLength(weight=0.25).terms(now)["queue"].tolist() == [-0.5, -1.5]
    assert QueuePressure(weight=0.25).terms(now)["pressure"].tolist() == [-1, -1.5]


@pytest.mark.parametrize(("coming", "may_stay", "green"), [(2, True, 0), (1, True, 1), (2, False, 1)])
def test_advanced_max_pressure_keeps_a_green_while_its_demand_matches_the_largest_pressure(
    env, coming, may_stay, green
):
    cars = [car("a", "pA_1"), car("b", "rA_1"), *(car(f"right{i}", "pA_0") for i in range(5))]
    now = snapshot(env, *cars, *(car(f"w{i}", "wA_1", 9, 50) for i in range(coming)))
    legal = np.array([[may_stay, True, True, True]] * 2)
    step = replace(Step((), legal, now.green, np.zeros(2)), snapshot=now)
    assert AdvancedMaxPressure(weight=1).start(env, None)(step)[0] == green
