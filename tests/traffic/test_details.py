"""The detailed abstraction and `env.priority`, on vehicles that stand where the test has put them."""

import contextlib

import numpy as np
import pytest

from tests.scenarios.towns import configure, convert, crossroads, node, program, street
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs.assembly import make_environment

PHASES = ("rrrGGgrrrGGg", 30), ("rrryyyrrryyy", 3), ("GGgrrrGGgrrr", 30), ("yyyrrryyyrrr", 3)


def trip(name, start, end, metres_before, more=""):
    return f'<trip id="{name}" depart="0" from="{start}" to="{end}" departPos="-{metres_before}" {more}/>'


def first_look(sumocfg, *keys):
    """A function from a turn and a feature to its count of vehicles, and the step."""
    settings = compose("agent=movement_dqn", "abstraction=detailed", f"env.sumocfg={sumocfg}", *keys)
    with contextlib.closing(make_environment(settings)) as env:
        step = env.reset(2)
        step = env.step(step.executed)
        rows = step.frames[0].reshape(env.roads.nowhere, -1)

    def count(turn, feature):
        (number,) = (number for number, movement in env.roads.movements.items() if turn in movement.turns)
        return round(4 * np.expm1(rows[number, settings.abstraction.features.index(feature)] / 2), 3)

    return count, step


def test_it_sees_who_is_stuck_behind_whom_and_who_must_give_way(tmp_path):
    demand = (
        trip("left", "nC", "Ce", 2) + trip("a", "nC", "Cs", 10) + trip("b", "nC", "Cs", 18) + trip("c", "sC", "Cn", 2)
    )
    count, _ = first_look(configure(crossroads(tmp_path), demand, program("own", *PHASES)))
    left, straight, oncoming = ("nC", "Ce"), ("nC", "Cs"), ("sC", "Cn")
    assert [count(turn, "behind") for turn in (left, straight, oncoming)] == [0, 2, 0]
    assert [count(turn, "holding") for turn in (left, straight, oncoming)] == [2, 0, 0]
    assert [count(turn, "opposed") for turn in (left, straight, ("sC", "Cw"))] == [1, 0, 2]
    assert [count(turn, "opposing") for turn in (left, straight, oncoming)] == [0, 0, 1]


def test_it_sees_past_the_signal_before_but_no_further_than_its_sight(tmp_path):
    places = {"w": (-300, 0), "e": (200, 0), "a": (0, 100), "b": (40, 100)}
    nodes = node("A", 0, 0, "traffic_light") + node("B", 40, 0, "traffic_light")
    nodes += "".join(node(name, *place) for name, place in places.items())
    net = convert(tmp_path, nodes, "".join(street(*pair) for pair in ("wA", "AB", "Be", "aA", "bB")))
    slow = '<vType id="slow" maxSpeed="0.01"/>'
    demand = "".join(trip(str(metres), "wA", "Be", metres, 'type="slow"') for metres in (2, 30, 120, 190))
    count, _ = first_look(configure(net, slow + demand))
    coming = [
        sum(count(("AB", "Be"), f"upstream_{band}_{light}") for light in ("stopped", "going")) for band in range(3)
    ]
    assert coming == [1, 1, 1]
    assert sum(count(("wA", "AB"), f"next_close_{light}") for light in ("stop", "permissive", "protected")) == 3


@pytest.mark.parametrize("reward", ["delay", "wait"])
def test_priority_weights_a_class_in_the_reward_and_in_what_is_seen(reward, tmp_path):
    demand = '<vType id="bus" vClass="bus"/>' + trip("bus", "nC", "Cs", 1, 'type="bus"') + trip("car", "sC", "Cn", 1)
    sumocfg = configure(crossroads(tmp_path), demand, program("own", *PHASES))
    (_, plain), (count, weighted) = (
        first_look(sumocfg, f"reward={reward}", *keys) for keys in ((), ("env.priority={bus:10}",))
    )
    assert weighted.reward[0] == pytest.approx(plain.reward[0] * 11 / 2, rel=0.02) and plain.reward[0] < 0
    assert [count(turn, "vehicles_0") for turn in (("nC", "Cs"), ("sC", "Cn"))] == [10, 1]
    assert [count(turn, "priority") for turn in (("nC", "Cs"), ("sC", "Cn"))] == [9, 0]


def test_priority_weights_walkers_and_those_who_cannot_get_in(tmp_path):
    net = crossroads(tmp_path, "--sidewalks.guess", "--crossings.guess")
    walker = '<person id="{0}" depart="0" departPos="-1"><walk from="{0}C" to="C{1}" arrivalPos="9"/></person>'
    demand = '<vType id="bus" vClass="bus"/><flow id="b" type="bus" from="nC" to="Cs" begin="0" end="1" number="9"/>'
    sumocfg = configure(net, demand + "".join(walker.format(*way) for way in ("ns", "ew", "sn", "we")))
    extras = []
    for weights in ("{bus:3}", "{pedestrian:3}"):
        settings = compose("agent=random", f"env.sumocfg={sumocfg}", f"env.priority={weights}")
        with contextlib.closing(make_environment(settings)) as env:
            step = env.reset(2)
            for _ in range(3):
                step = env.step(step.executed)
        extras.append(step.snapshot.weighted_pending() - step.snapshot["pending"])
    assert extras[0].any() and extras[1].any()
    assert (extras[0] + extras[1] == 2 * step.snapshot["pending"]).all()


def test_an_unknown_class_is_named():
    with pytest.raises(UserError, match="buses is none of SUMO's classes"):
        compose("env.priority={buses:10}")
