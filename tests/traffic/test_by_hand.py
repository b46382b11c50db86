"""Abstractions and rewards on made-up snapshots, against values worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from tlcrl.errors import UserError
from tlcrl.traffic import rewards
from tlcrl.traffic.abstractions import Matrix, Queue, QueuePhase
from tlcrl.traffic.movement import Movements
from tlcrl.traffic.roads import Movement, Roads, Signal, StopLine
from tlcrl.traffic.signals.plan import plan_of_stages
from tlcrl.traffic.signals.programs import Link
from tlcrl.traffic.snapshot import Snapshot

# A box of 10 cells of 4 m around (100, 200): x from 80 to 120, y from 220 down to 180.
WEST = Movement((0, 1), (2, 0), ("west",), (":we",), ("east",), 60, (), False)
SOUTH = Movement((2,), (0, 2), ("south",), (":sn",), ("north",), 30, (), False)
PLAN = plan_of_stages("0", [Link(speed=14)] * 3, {"Ggr": (30, 0), "rrG": (30, 0)}, 3, 0)
ROADS = Roads(
    signals=(Signal("ours", PLAN, (WEST, SOUTH), ("west", "south"), (100, 200)),),
    stop_lines=(
        StopLine("ours", (0, 1), (93, 198.4)),
        StopLine("ours", (2,), (101.6, 193)),
        StopLine("next", (0,), (119, 219)),
        StopLine("far", (0,), (500, 500)),
    ),
    surroundings={"side": 1},
    keep_clear=frozenset({":we"}),
    box=10,
    cell=4,
    sight=200,
)
NOWHERE = 2


def snapshot(*, green=0, age=10.0, switched=False, lanes=(), **fields):
    fields = {name: value if name == "lights" else np.array(value) for name, value in fields.items()}
    fields["lane"] = np.array([ROADS.lanes.get(lane, len(ROADS.lanes)) for lane in lanes], dtype=int)
    return Snapshot(
        ROADS, 0, 5, np.array([green]), np.array([age]), np.array([1 - green]), np.array([switched]), fields
    )


def test_the_matrix_is_north_up_and_adds_vehicles_and_one_light_per_lane():
    cars = [(81, 198.4), (92.5, 198.4), (101.6, 181), (102, 183), (79.9, 200), (100, 220.1), (120, 200)]
    frame = Matrix(frames=4).observe(snapshot(Position=cars, lights={"ours": "Ggr", "next": "y"}))
    expected = np.zeros((1, 10, 10))
    expected[0, 5, 0], expected[0, 5, 3], expected[0, 9, 5] = 1, 1 + 0.8, 2
    expected[0, 6, 5], expected[0, 0, 9] = 0.2, 0.5
    np.testing.assert_allclose(frame, expected, rtol=1e-6)


@pytest.mark.parametrize(("green", "age", "phase"), [(0, 0, 0), (1, -2, 1), (1, 9, 2), (0, -1, 3)])
def test_queues_count_every_vehicle_and_the_phase_includes_yellows(green, age, phase):
    state = snapshot(green=green, age=age, lanes=["west", "west", "west", "south", "east", "elsewhere"])
    np.testing.assert_allclose(Queue(frames=4).observe(state), [[0.3, 0.1]])
    np.testing.assert_allclose(QueuePhase(frames=4).observe(state), [[0.3, 0.1, *np.eye(4)[phase]]])


@pytest.mark.parametrize(
    ("vehicles", "emergency", "delay", "wait"),
    [("box", 1, 1 + 1 + 0.25, 0.5 + 1), ("all", 1, 1 + 1 + 0.25 + 1, 0.5 + 1 + 1), ("approaching", 1, 2, 0.5 + 1)],
)
def test_van_der_pol_matches_the_papers_formula(vehicles, emergency, delay, wait):
    state = snapshot(
        switched=True,
        Position=[(90, 198), (84, 198), (110, 198), (115, 198), (20, 198)],
        Speed=[0, 0, 7.5, 12, 0],
        AllowedSpeed=[10] * 5,
        Acceleration=[-4.5, 0, -4.4, 1, 0],
        WaitingTime=[1, 17, 0, 0, 2],
        movement=[0, NOWHERE, NOWHERE, NOWHERE, 0],
    )
    terms = rewards.VanDerPol(switch=1.5, emergency=0.2, delay=0.3, wait=0.3, vehicles=vehicles).terms(state)
    expected = {"switch": -1.5, "emergency": -0.2 * emergency, "delay": -0.3 * delay, "wait": -0.3 * wait}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected)


TRAFFIC = {
    "lanes": ["west", "west", "south", ":we", "east", "side", "elsewhere"],
    "movement": [0, 0, 1, NOWHERE, NOWHERE, NOWHERE, NOWHERE],
    "charged": [0, 0, 1, 0, 0, 1, NOWHERE],
    "distance": [1, 8, 60, 200, 200, 200, 200],
    "Speed": [0, 0, 10, 0, 2.5, 0, 0],
    "WaitingTime": [30, 15, 0, 3, 0, 9, 9],
    "lost": [5, 5, 1, 4, 2, 5, 5],
    "pending": [[3, 0]],
    "passed": [[2, 1]],
    "flow": [[0.2, 0.1]],
}


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        (rewards.Delay(blocking=10), {"delay": [-16, -6], "entry": [-15, 0], "blocking": [-50, 0]}),
        (rewards.Wait(), {"wait": [-25, 0]}),
        (rewards.Pressure(), {"pressure": -2}),
        (rewards.Throughput(), {"throughput": [2, 1]}),
    ],
)
def test_the_other_rewards(reward, expected):
    assert {name: term[0].tolist() for name, term in reward.terms(snapshot(**TRAFFIC)).items()} == expected


def test_a_movement_frame_describes_traffic_and_lights():
    west, south = Movements(frames=1).observe(snapshot(age=15, **TRAFFIC))[0]
    np.testing.assert_allclose(np.expm1(west[:19] / 2) * 4, [2, *[0] * 11, 4, 3, 2, 4, 0.5, 0, 6], atol=1e-5)
    np.testing.assert_allclose(np.expm1(south[:19] / 2) * 4, [0, 0, 0, 1, 0, 0] * 2 + [0, 0, 0, 0, 0, 1, 3], atol=1e-5)
    assert west[19:].tolist() == [0.5, 0, 1, 0.5, 0.25, 0, 0, 0, 1, 1, 0, 0]
    assert south[19:].tolist() == [0.5, 0, 0, 0.5, 0.5, 0, 1, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(("green", "red_ahead"), [(0, 1), (1, 0)])
def test_a_movement_frame_shows_a_red_light_beyond_the_exit(green, red_ahead):
    onward = replace(ROADS.signals[0], movements=(replace(WEST, exits=("south", "east")), SOUTH))
    state = replace(snapshot(green=green, **TRAFFIC), roads=replace(ROADS, signals=(onward,)))
    assert Movements(frames=1).observe(state)[0, :, 24].tolist() == [red_ahead, 0]


def test_a_field_that_was_not_declared_says_so():
    with pytest.raises(UserError, match="'CO2Emission': add it to `needs`"):
        snapshot()["CO2Emission"]
