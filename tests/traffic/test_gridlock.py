"""Finding locks, and holding a green back so that none begins."""

import contextlib

import numpy as np
import pytest

from benchmarks.audit import read_log, spans
from tests.scenarios.towns import configure, convert, crossroads, node, program, write
from tlcrl.composition import compose
from tlcrl.runs import evaluation
from tlcrl.runs.assembly import make_environment
from tlcrl.runs.trial import Trial

STAGES = ("GGgrrrGGgrrr", 30), ("yyyrrryyyrrr", 3), ("rrrGGgrrrGGg", 30), ("rrryyyrrryyy", 3)
FROM_WEST = 10  # the link that leads straight on
WAITING = '<trip id="waiting" depart="0" from="wC" to="Ce" departPos="130"/>'


def play(sumocfg, choose, *keys):
    settings = compose("agent=random", f"env.sumocfg={sumocfg}", "env.all_red=0", *keys)
    with contextlib.closing(make_environment(settings)) as env:
        step = env.reset(2, output=sumocfg.parent)
        while not step.last:
            step = env.step(np.array([choose(env, step)]))
        return env.finish(), env.locks


def breaks_down_inside(mended_at, asks):
    """A car from the north stands in the junction from the first seconds on."""

    def choose(env, step):
        if not step.first and "broken" in env.api.vehicle.getIDList():
            if step.snapshot.time <= 5:
                env.api.vehicle.moveTo("broken", ":C_1_0", 7)
                env.api.vehicle.setPreviousSpeed("broken", 0, 0)
            env.api.vehicle.setSpeed("broken", 0 if step.snapshot.time < mended_at else -1)
        return asks(step.snapshot.time)

    return choose


def with_a_breakdown(folder):
    demand = '<trip id="broken" depart="0" from="nC" to="Cs"/>' + WAITING
    return configure(crossroads(folder), demand, program("own", *STAGES))


def greens_from_the_west(folder):
    shown = spans(read_log(folder / "signals-2.xml")["C"], FROM_WEST)
    return [(start, end) for colour, start, end in shown if colour == "go"]


@pytest.mark.parametrize(
    ("keys", "mended_at", "earliest", "latest"),
    [((), 10, 23, 23), ((), 30, 31, 32), ((), 300, 38, 38), (("env.max_hold=0",), 300, 23, 23)],
    ids=["cleared before", "until it moves", "at most max_hold", "switched off"],
)
def test_a_green_waits_for_a_foe_that_stands_inside_and_keeps_its_minimum(keys, mended_at, earliest, latest, tmp_path):
    play(with_a_breakdown(tmp_path), breaks_down_inside(mended_at, lambda time: int(time == 20)), "env.end=70", *keys)
    start, end = greens_from_the_west(tmp_path)[0]
    assert earliest <= start <= latest
    assert 7 <= end - start < 12


def test_holding_never_breaks_the_maximum_red(tmp_path):
    play(
        with_a_breakdown(tmp_path),
        breaks_down_inside(300, lambda _: 0),
        "env.end=90",
        "env.max_red=40",
        "env.max_hold=60",
    )
    assert 30 < greens_from_the_west(tmp_path)[0][0] <= 40


def test_a_vehicle_that_never_leaves_the_junction_is_a_lock_with_its_place_and_time(tmp_path):
    measures, (lock,) = play(with_a_breakdown(tmp_path), breaks_down_inside(999, lambda _: 0), "env.end=250")
    assert measures["locks"] == 1
    assert lock.junction == "C" and lock.time == pytest.approx(6, abs=3) and np.hypot(*lock.position) < 10


def test_a_full_ring_of_streets_is_one_lock(tmp_path):
    corners = {"A": (300, 0), "B": (330, 0), "D": (330, 30), "E": (300, 30)}
    ring = ["AB", "BD", "DE", "EA"]
    nodes = "".join(node(name, *place) for name, place in corners.items())
    edges = "".join(f'<edge id="{name}" from="{name[0]}" to="{name[1]}" length="30"/>' for name in ring)
    cars = "".join(
        f'<vehicle id="{road}{place}" depart="0" departPos="{7.5 * place + 6}" insertionChecks="none">'
        f'<route edges="{" ".join((ring * 3)[index:])}"/></vehicle>'
        for index, road in enumerate(ring)
        for place in range(4)
    )
    net = crossroads(tmp_path, "--no-internal-links", nodes=nodes, edges=edges)
    _, (lock,) = play(configure(net, cars), lambda *_: 0, "env.end=250")
    assert lock.vehicles == 16 and lock.junction in corners


def test_a_long_wait_at_red_is_no_lock(tmp_path):
    queue = '<flow id="queue" from="wC" to="Ce" end="50" number="8"/>'
    sumocfg = configure(crossroads(tmp_path), queue, program("own", *STAGES))
    measures, locks = play(sumocfg, lambda *_: 0, "env.max_red=null")
    assert measures["waiting_time"] > 300 and locks == []


@pytest.mark.parametrize(
    ("cars", "keys", "least", "most"), [(1, (), 7, 12), (40, (), 25, 30), (40, ("env.catch_up=0",), 7, 12)]
)
def test_a_green_that_the_maximum_red_forces_lasts_while_its_queue_stands(cars, keys, least, most, tmp_path):
    queue = f'<flow id="queue" from="wC" to="Ce" end="60" number="{cars}"/>'
    play(configure(crossroads(tmp_path), queue, program("own", *STAGES)), lambda *_: 0, "env.end=200", *keys)
    start, end = greens_from_the_west(tmp_path)[0]
    assert least <= end - start <= most


def staggered(tmp_path, trips):
    """Two junctions 12 m apart, with a lane for each left turn. Stage 0 of both lets traffic in between."""
    places = {"w": (-150, 0), "e": (180, 0), "a": (0, -100), "b": (26, 100)}
    nodes = node("A", 0, 0, "traffic_light") + node("B", 26, 0, "traffic_light")
    nodes += "".join(node(name, *place) for name, place in places.items())
    edges = "".join(
        f'<edge id="{a}{b}" from="{a}" to="{b}" numLanes="{2 - (a in "ab" or b in "ab")}"/>'
        for pair in ("wA", "AB", "Be", "aA", "bB")
        for a, b in (pair, pair[::-1])
    )
    turns = (
        '<connection from="AB" to="Be" fromLane="0" toLane="0"/><connection from="AB" to="Bb" fromLane="1" toLane="0"/>'
    )
    turns += (
        '<connection from="BA" to="Aw" fromLane="0" toLane="0"/><connection from="BA" to="Aa" fromLane="1" toLane="0"/>'
    )
    net = convert(tmp_path, nodes, edges, "-x", write(tmp_path / "turns.xml", "connections", turns))
    flows = (f'<flow id="{a}{b}" from="{a}" to="{b}" end="60" period="3" departLane="best"/>' for a, b in trips)
    return configure(net, "".join(flows), options='<end value="60"/>')


@pytest.mark.parametrize(
    ("from_the_east", "keys", "steps_in"),
    [("Aa", (), True), ("Aw", (), False), ("Aa", ("env.interlock=false",), False)],
)
def test_the_interlock_steps_in_only_when_left_turns_pile_up_in_both_directions(
    from_the_east, keys, steps_in, tmp_path
):
    sumocfg = staggered(tmp_path, [("wA", "Bb"), ("eB", from_the_east)])
    with contextlib.closing(make_environment(compose("agent=random", f"env.sumocfg={sumocfg}", *keys))) as env:
        steps = [env.reset(2)]
        while not steps[-1].last:
            steps.append(env.step(np.zeros(2, int)))
    assert any(step.executed.any() for step in steps) == steps_in


@pytest.mark.thorough
@pytest.mark.parametrize("interlock", [True, False])
def test_two_close_junctions_of_ingolstadt_lock_only_without_the_interlock(interlock, scenarios):
    keys = "env.yellow=3", "env.all_red=0", "env.max_hold=0", "env.end=58400", f"env.interlock={interlock}"
    played = evaluation.play(
        Trial(("agent=greedy", f"env.sumocfg={scenarios}/ingolstadt21/ingolstadt21.sumocfg", *keys)), [7]
    )
    assert [lock["junction"] for lock in played.locks] == ["cluster_1840209209_268417350"] * (not interlock)
