"""Signal timing, without SUMO."""

from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tlcrl.traffic.programs import Program, read_program, right_of_way
from tlcrl.traffic.roads import Movement, Signal
from tlcrl.traffic.signals import Lights, Rules


def signal_of(program, crossings=()):
    columns = enumerate(zip(*program.greens, strict=True))
    movements = [Movement((i,), tuple(map(right_of_way, c)), (), (), (), 50, (), i in crossings) for i, c in columns]
    return Signal("s", program, tuple(movements), (), (0, 0))


def drive(signal, rules, rng, stubbornness, ticks=900):
    """The state shown at each tick when everyone is always waiting and the requests are random."""
    lights, shown = Lights(signal, rules), []
    due = dict(lights.take_over(0, signal.program.greens[0]))
    for now in range(ticks):
        if now % rules.ticks(rules.decision_interval) == 0:
            choices = list(lights.choices(now, lambda: [True] * len(signal.movements)))
            choices = choices[:2] if rng.random() < stubbornness else choices
            keep = lights.green in choices and rng.random() < stubbornness
            if not keep and (green := rng.choice(choices)) != lights.green:
                due |= lights.switch(now, green)
        shown.append(due.pop(now, shown[-1] if shown else None))
    return shown


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    greens=st.lists(st.text("Ggrr", min_size=5, max_size=5), min_size=2, max_size=5, unique=True),
    tick=st.sampled_from([0.5, 1.0]),
    interval=st.sampled_from([1, 2, 5]),
    yellow=st.sampled_from([3, 3.3, 6]),
    all_red=st.sampled_from([0, 2]),
    min_green=st.sampled_from([0, 7]),
    stubbornness=st.sampled_from([0, 0.9, 1]),
)
def test_no_requests_can_make_the_lights_unsafe(greens, tick, interval, yellow, all_red, min_green, stubbornness):
    rules = Rules(tick, interval, None, None, min_green, max_red=120)
    signal = signal_of(Program(tuple(greens), yellow, all_red, 0))
    shown = drive(signal, rules, np.random.default_rng(len(greens)), stubbornness)

    for state in set(shown):
        assert any(all(right_of_way(a) <= right_of_way(b) for a, b in zip(state, g, strict=True)) for g in greens)
    for link in range(5):
        spans = [(light, len(list(run)) * tick) for light, run in groupby(state[link].lower() for state in shown)]
        for (light, seconds), (following, _) in pairwise(spans):
            assert following == {"g": "y", "y": "r", "r": "g"}[light]
            assert seconds >= {"g": max(min_green, tick), "y": yellow, "r": 0}[light]
        if any(green[link] != "r" for green in greens):
            assert all(seconds <= 120 for light, seconds in spans if light == "r")
    last_yellow = -np.inf
    for now, (before, state) in enumerate(pairwise(shown), 1):
        last_yellow = now - 1 if "y" in before else last_yellow
        if any(right_of_way(b) > right_of_way(a) for a, b in zip(before, state, strict=True)):
            assert "y" not in state
            assert (now - 1 - last_yellow) * tick >= all_red


def test_the_maximum_red_leaves_an_empty_road_alone():
    lights = Lights(signal_of(Program(("Gr", "rG"), 3, 0, 0)), Rules(1, 5, None, None, 7, 120))
    lights.take_over(0, "Gr")
    assert list(lights.choices(1000, lambda: [True, False])) == [0, 1]
    assert list(lights.choices(1000, lambda: [False, True])) == [1]


@pytest.mark.parametrize(
    ("phases", "crossings", "program"),
    [
        ("Gr:30 yr:4 rr:2 rG:30 ry:3 rr:1", (), Program(("Gr", "rG"), 4, 2, 0)),
        ("rr:1 ur:1 Gr:30 yr:3 rG:30 ry:3", (), Program(("Gr", "rG"), 3, 2, 0)),
        ("Ggr:30 ygr:3 rGr:6 ryr:3 rrG:30 rry:3", (), Program(("Ggr", "rGr", "rrG"), 3, 0, 0)),
        ("GrG:30 yrG:3 rrG:2 rGG:30 ryG:3 rrG:2", (), Program(("GrG", "rGG"), 3, 2, 0)),
        ("grG:30 Grr:5 yrr:3 rGr:30 ryr:3", (2,), Program(("grG", "rGr"), 3, 0, 5)),
        ("G:4 y:1 r:20", (), Program(("G", "r"), 1, 0, 0)),
        ("Gr:30 rG:30", (), Program(("Gr", "rG"), 3, 0, 0)),
        ("Grr:30 yGr:3 ryr:3 rrG:30 rry:3", (), Program(("Grr", "rrG", "rGr"), 3, 0, 0)),
        ("OO:60", (), Program((), 0, 0, 0)),
    ],
)
def test_greens_and_times_come_from_the_program(phases, crossings, program):
    pairs = [(phase.split(":")[0], float(phase.split(":")[1])) for phase in phases.split()]
    assert read_program(pairs, crossings) == program


def test_pedestrians_get_time_to_clear_and_no_yellow():
    signal = signal_of(Program(("grG", "rGr"), 3, 1, 5), crossings=(2,))
    assert Rules(1, 5, None, None, 7, None).between(signal, "grG", "rGr") == [("grr", 5), ("yrr", 3), ("rrr", 1)]
