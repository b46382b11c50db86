"""Reading a signal's program, and the lights that follow from it. No SUMO is needed."""

from itertools import pairwise

import pytest

from tlcrl.errors import UserError
from tlcrl.traffic.signals.plan import read_plan
from tlcrl.traffic.signals.programs import Link, Phase, Program
from tlcrl.traffic.signals.timing import Rules, Timing


def program(text, name="own"):
    """Phases as state:duration, or state:duration:next."""
    parts = [phase.split(":") for phase in text.split()]
    return Program(
        name, tuple(Phase(state, float(time), successors=tuple(map(int, rest))) for state, time, *rest in parts)
    )


def plan_of(text, *others, crossings=(), speed=13.89, apart=0):
    """Every link is every other's foe. A crossing is 12 m long."""
    size = text.index(":")
    kinds = [{"crossing": 12} if link in crossings else {"speed": speed, "path": 14} for link in range(size)]
    links = [Link(foes=frozenset(range(size)) - {i}, position=(i * apart, 0), **kind) for i, kind in enumerate(kinds)]
    return read_plan([program(text), *(program(other, "other") for other in others)], links)


def timing_of(plan, **limits):
    return Timing("s", plan, Rules(1, 1, **{"yellow": None, "all_red": None, "min_green": 7, "max_red": None} | limits))


def shown(plan, old=0, new=1, **limits):
    schedule = timing_of(plan, **limits).transitions[old, new].schedule
    return " ".join(f"{state}:{end - start}" for (start, state), (end, _) in pairwise(schedule))


@pytest.mark.parametrize(
    ("phases", "stages"),
    [
        ("rr:1 ur:1 Gr:30 yr:3 rG:30 ry:3", "Gr rG"),
        ("Ggr:30 ygr:3 rGr:6 ryr:3 rrG:30 rry:3", "Ggr rGr rrG"),  # a protected turn
        ("Ggr:30 ygr:3 rGr:4 ryr:3 rrG:30 rry:3", "Ggr rGr rrG"),
        ("GGr:25 yGr:3 rGr:3 ryr:3 rrG:30 rry:3", "GGr rrG"),  # one arm ends a little later
        ("Grr:6 GGr:25 yyr:3 rrG:30 rry:3", "GGr rrG"),  # or starts a little earlier
        ("Gr:2 Gr:2 yr:3 rG:3 rG:3 ry:3 Gr:2", "Gr rG"),  # a stage in pieces
        ("GrG:30 yrG:3 rrG:8 rGG:30 ryG:3 rrG:8", "GrG rGG"),  # an all-red beside a lane that never stops
        ("Grs:30 yrs:3 rrs:8 rGG:30 ryy:3", "Grs rGG"),
        ("Grr:30 yGr:3 ryr:3 rrG:30 rry:3", "Grr rGr rrG"),  # a link that is green only beside a yellow
        ("Grr:30:3 rrG:30 rry:3:0 yrr:3 rGr:30 ryr:3:1", "Grr rGr rrG"),
        ("Gr:30 yr:3 rG:30 ry:3:0 GG:30", "Gr rG"),  # `next` never leads to the last
        ("Gr:30:0 yr:3 rG:30:2 ry:3", "Gr rG"),  # each waits for TraCI
        ("Or:60 yr:3 rG:10 ry:3", "Or rG"),  # the main road's signal is dark until it must stop
        ("Gr:30 yr:3 rG:30 ry:3 Oo:600", "Gr rG"),
        ("G:4 y:3 r:20", "G r"),  # a ramp meter
        ("G:60", "G"),
    ],
)
def test_the_stages_are_those_that_an_engineer_would_name(phases, stages):
    assert plan_of(phases).greens == tuple(stages.split())


def test_a_signal_that_is_switched_off_has_no_plan():
    assert plan_of("Oo:60") is None


STAGED = "GGr:25 yGr:3 rGr:3 ryr:3 rrr:2 rru:1 rrG:25 rry:3 rrr:2 uur:1"


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, "yGr:3 rGr:3 ryr:3 rrr:2 rru:1"),
        ({"yellow": 4}, "yGr:4 rGr:2 ryr:4 rrr:2 rru:1"),
        ({"all_red": 0}, "yGr:3 rGr:3 ryr:3 rru:1"),
        ({"all_red": 5}, "yGr:3 rGr:3 ryr:3 rrr:5 rru:1"),
    ],
)
def test_a_transition_is_the_plans_own_but_for_the_part_that_the_user_sets(limits, expected):
    assert shown(plan_of(STAGED), **limits) == expected


def test_foes_that_the_plan_never_changes_between_get_the_longest_time_after_that_link():
    plan = plan_of("Grr:20 yrr:3 rrr:6 rGr:20 ryr:4 rrr:1 rrG:20 rry:3 rrr:7")
    assert shown(plan, 0, 2) == "yrr:3 rrr:7"  # the signal's longest all-red is more than this link's 6 s
    plan = plan_of("GGrr:20 yGrr:3 rGrr:4 ryrr:3 rrGr:20 rryr:3 rrrG:20 rrry:3")
    assert timing_of(plan).intergreen[:2, 3].tolist() == [10, 3]


def test_a_stage_lasts_until_the_intergreens_that_began_before_it_allow_the_next():
    plan = plan_of("Grr:20 yrr:3 rGr:2 ryr:3 rrr:6 rrG:20 rry:3")
    timing = timing_of(plan, min_green=0, yellow=2)
    whole = timing.transitions[0, 1].length + timing.hold(0, 1) + timing.transitions[1, 2].length
    assert whole == timing.intergreen[0, 2] == 13


@pytest.mark.parametrize(("speed", "yellow"), [(13.89, 3), (16.67, 4), (19.44, 5), (30, 6)])
def test_placeholder_durations_are_replaced_from_the_speed_limit(speed, yellow):
    plan = plan_of("Gr:100 yr:100 rr:100 ru:100 rG:100 ry:100 rr:100 ur:100", speed=speed)
    assert shown(plan) == f"yr:{yellow} rr:2 ru:1"
    assert f"yellow of 100 s becomes {yellow} s" in plan.notes[0]


def test_a_yellow_in_which_nobody_could_stop_is_made_longer_and_the_red_after_it_is_kept():
    plan = plan_of("Gr:30 yr:1 rr:2 rG:30 ry:1 rr:2")
    assert shown(plan) == "yr:3 rr:2" and "yellow of 1 s" in plan.notes[0]


def test_a_long_all_red_is_kept_where_the_road_needs_it():
    roadworks = "Gr:30 yr:3 rr:40 rG:30 ry:3 rr:40"
    assert shown(plan_of(roadworks, apart=300)) == "yr:3 rr:40"
    assert shown(plan_of(roadworks, apart=20)) == "yr:3 rr:2"


def test_a_phase_for_links_that_the_network_lacks_is_neither_a_stage_nor_an_all_red():
    links = [Link(speed=14, foes=frozenset({1})), Link(speed=14, foes=frozenset({0})), Link()]
    plan = read_plan([program("Grr:30 yrr:3 rrG:24 rry:3 rGr:30 ryr:3")], links)
    assert (plan.greens, shown(plan), plan.notes) == (("Grr", "rGr"), "yrr:3", ())


def test_a_program_without_yellow_gets_one():
    assert shown(plan_of("Gr:30 rG:30")) == "yr:3"


def test_a_dark_link_shows_yellow_before_it_stops():
    assert shown(plan_of("Or:60 yr:3 rr:1 rG:10 ry:3")) == "yr:3 rr:1"


@pytest.mark.parametrize("limits", [{}, {"yellow": 3, "all_red": 0}])
def test_walkers_get_time_to_cross_and_to_clear_and_no_yellow(limits):
    plan = plan_of("grG:30 Grr:5 yrr:3 rGr:30 ryr:3", crossings=(2,))
    assert plan.greens == ("grG", "rGr")
    assert shown(plan, **limits) == "grr:5 yrr:3"
    assert timing_of(plan, **limits).hold(1, 0) == 10  # 12 m at 1.2 m/s


def test_walkers_keep_their_head_start_on_turning_traffic_from_any_stage():
    plan = plan_of("rrrG:4 grrG:30 grrr:5 yrrr:3 rGrr:30 ryrr:3 rrGr:30 rryr:3", crossings=(3,))
    assert shown(plan, 2, 0).endswith("rrrG:4") and shown(plan, 1, 0).endswith("rrrG:4")


def test_other_programs_lend_their_stages_only_for_links_that_are_left_out():
    assert plan_of("Gr:60", "rG:60").greens == ("Gr", "rG")
    assert plan_of("Gr:30 yr:3 rG:30 ry:3", "gg:60").greens == ("Gr", "rG")
    assert plan_of("Grr:30 yrr:3 rGr:30 ryr:3").unserved == [2]


def test_a_maximum_green_below_the_minimum_is_refused_with_the_least():
    with pytest.raises(UserError, match=r"env.max_green=6: signal s .* least it can keep is 7 s"):
        timing_of(plan_of(STAGED), max_green=6)
