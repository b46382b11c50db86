"""Every kind of network is controlled safely, as shown by SUMO's own record of the signals."""

import contextlib
import xml.etree.ElementTree as ET
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pytest

from tests.scenarios import towns
from tests.scenarios.towns import configure, convert, crossroads, node, program, street
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs import job, preflight
from tlcrl.runs.assembly import make_environment
from tlcrl.store.folder import find_runs
from tlcrl.traffic.tools import run_tool

MIN_GREEN, MAX_RED = 7, 120
NORTH_SOUTH, EAST_WEST = "GGgrrrGGgrrr", "rrrGGgrrrGGg"


@dataclass(frozen=True)
class Town:
    sumocfg: Path
    greens: dict[str, int]  # how many each controlled signal should have
    yellow: float = 3
    all_red: float = 0


def ending(green):
    return green.replace("G", "y").replace("g", "y")


def trips_flows_and_types(folder):
    net = crossroads(folder)
    types = '<vType id="bus" vClass="bus"/><vTypeDistribution id="mix"><vType id="bike" vClass="bicycle"/>'
    types += '<vType id="lorry" vClass="truck"/></vTypeDistribution><route id="through" edges="wC Ce"/>'
    others = '<flow id="mixed" type="mix" route="through" end="400" probability="0.03"/>'
    others += '<trip id="trip" type="bus" depart="5" from="nC" to="Cs"/><vehicle id="car" depart="9" route="through"/>'
    return Town(configure(net, types + towns.flows(net) + others), {"C": 2})


def actuated(folder):
    return Town(configure(crossroads(folder, "--tls.default-type", "actuated")), {"C": 2})


def delay_based(folder):
    return Town(configure(crossroads(folder, "--tls.default-type", "delay_based")), {"C": 2})


def several_programs_in_an_additional_file(folder):
    """SUMO runs the one loaded last, which here is not the first by name."""
    early = program("a", (NORTH_SOUTH, 20), (ending(NORTH_SOUTH), 2), (EAST_WEST, 20), (ending(EAST_WEST), 2))
    arms = ["rrr" * arm + "GGG" + "rrr" * (3 - arm) for arm in range(4)]
    late = program("b", *(phase for green in arms for phase in ((green, 15), (ending(green), 5))))
    return Town(configure(crossroads(folder), additional=early + late), {"C": 4}, yellow=5)


def programs_that_change_with_the_time_of_day(folder):
    phases = ((NORTH_SOUTH, 20), (ending(NORTH_SOUTH), 3), (EAST_WEST, 20), (ending(EAST_WEST), 3))
    switches = "".join(f'<wautSwitch time="{time}" to="{"ab"[time % 2]}"/>' for time in range(31, towns.SECONDS, 31))
    timetable = f'<WAUT id="day" startProg="a">{switches}</WAUT><wautJunction wautID="day" junctionID="C"/>'
    programs = program("a", *phases) + program("b", *phases[2:], *phases[:2])
    return Town(configure(crossroads(folder), additional=programs + timetable), {"C": 2})


def all_red_phases(folder):
    return Town(configure(crossroads(folder, "--tls.allred.time", 2, "--tls.yellow.time", 4)), {"C": 2}, 4, 2)


def permissive_and_protected_turns(folder):
    return Town(configure(crossroads(folder, lanes=3)), {"C": 4})


def joined_signals(folder):
    ends = {"w": (-150, 0), "e": (175, 0), "n": (0, 150), "s": (0, -150), "m": (25, 150), "t": (25, -150)}
    nodes = node("A", 0, 0, "traffic_light", 'tl="AB"') + node("B", 25, 0, "traffic_light", 'tl="AB"')
    nodes += "".join(node(name, *place) for name, place in ends.items())
    net = convert(folder, nodes, "".join(street(*pair) for pair in ("wA", "nA", "sA", "AB", "eB", "mB", "tB")))
    return Town(configure(net, towns.flows(net, period=40)), {"AB": 3})


def pedestrian_crossings(folder):
    net = crossroads(folder, "--sidewalks.guess", "--crossings.guess")
    return Town(configure(net, towns.flows(net) + towns.walks(period=20)), {"C": 2})


def left_hand_traffic(folder):
    return Town(configure(crossroads(folder, "--lefthand")), {"C": 2})


def very_short_approaches(folder):
    """Each arm has a junction just before the signal, so that hardly a car fits on the last lane."""
    nodes, edges = node("C", 0, 0, "traffic_light"), ""
    for arm, (x, y) in towns.ARMS.items():
        nodes += node(arm, x / 15, y / 15) + node(arm.upper(), x, y)
        edges += street(arm, "C") + street(arm.upper(), arm)
    net = convert(folder, nodes, edges)
    assert float(ET.parse(net).find("edge[@id='nC']/lane").get("length")) < 5
    demand = towns.flows(net)
    for arm in towns.ARMS:
        demand = demand.replace(f'from="{arm}C"', f'from="{arm.upper()}{arm}"')
        demand = demand.replace(f'to="C{arm}"', f'to="{arm}{arm.upper()}"')
    return Town(configure(net, demand), {"C": 2})


def ramp_meter(folder):
    """The one green gets a second choice, which is to hold the ramp."""
    nodes = node("r", -200, -60) + node("C", -60, -20, "traffic_light") + node("w", -300, 0) + node("j", 0, 0)
    edges = "".join(f'<edge id="{a}{b}" from="{a}" to="{b}"/>' for a, b in ("rC", "Cj", "wj", "je"))
    net = convert(folder, nodes + node("e", 300, 0), edges)
    return Town(configure(net, additional=program("meter", ("G", 4), ("y", 3), ("r", 6))), {"C": 2})


def railway(folder):
    """A line with a rail signal crosses the road from e to f."""
    nodes = node("X", 220, 0, "rail_crossing") + node("f", 320, 0) + node("R", 220, 300, "rail_signal")
    nodes += node("p", 220, 700) + node("q", 220, -400)
    track = "".join(f'<edge id="{a}{b}" from="{a}" to="{b}" allow="rail"/>' for a, b in ("pR", "RX", "Xq"))
    net = crossroads(folder, nodes=nodes, edges=street("e", "X") + street("X", "f") + track)
    trains = '<vType id="train" vClass="rail"/><flow id="train" type="train" from="pR" to="Xq" end="300" period="100"/>'
    return Town(configure(net, trains + towns.flows(net)), {"C": 2})


def nema(folder):
    """Eight phases in two rings. A green is a phase from each ring, on the same side of the barrier."""
    net = crossroads(folder, "--tls.default-type", "NEMA", lanes=3)
    net.write_text(net.read_text().replace('yellow="3"', 'yellow="4"'))
    return Town(configure(net), {"C": 8}, 4, 2)


def sub_second_steps(folder):
    options = f'<end value="{towns.SECONDS}"/><step-length value=".25"/>'
    return Town(configure(crossroads(folder), options=options), {"C": 2})


KINDS = (
    *(trips_flows_and_types, actuated, delay_based, several_programs_in_an_additional_file, all_red_phases),
    *(permissive_and_protected_turns, joined_signals, pedestrian_crossings, left_hand_traffic),
    *(very_short_approaches, ramp_meter, railway, nema, sub_second_steps, programs_that_change_with_the_time_of_day),
)


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: kind.__name__)
def town(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("town"))


def settings_of(sumocfg, *overrides):
    return compose("env=sumo", f"env.sumocfg={sumocfg}", "wandb.mode=disabled", *overrides)


def record(town, output, choose):
    """By signal, SUMO's (time, state) for each step of an episode in which `choose` makes the requests."""
    with contextlib.closing(make_environment(settings_of(town.sumocfg, "agent=random"))) as env:
        step = env.reset(2, output=output)
        while not step.last:
            step = env.step(choose([len(greens) for greens in env.actions]))
        assert env.finish()["throughput"] > 0
    history = defaultdict(list)
    for row in ET.parse(output / "signals-2.xml").iter("tlsState"):
        history[row.get("id")].append((float(row.get("time")), row.get("state")))
    assert history.keys() == town.greens.keys()
    return history


def spans(rows, link):
    """(colour, start, end) for one link."""
    colours = groupby(rows, key=lambda row: {"G": "green", "g": "green", "y": "yellow"}.get(row[1][link], "red"))
    starts = [(colour, next(group)[0]) for colour, group in colours] + [(None, towns.SECONDS)]
    return [(colour, start, end) for (colour, start), (_, end) in pairwise(starts)]


def spans_by_link(town, history):
    links = towns.signalled_links(town.sumocfg.with_name("town.net.xml"))
    return {(signal, link): spans(history[signal], link) for signal, link in links if signal in history}


def test_the_greens_are_derived_from_the_files(town):
    with contextlib.closing(make_environment(settings_of(town.sumocfg, "agent=random"))) as env:
        assert {signal.id: len(signal.program.greens) for signal in env.roads.signals} == town.greens


def test_random_requests_keep_yellow_all_red_and_minimum_green(town, tmp_path):
    by_link = spans_by_link(town, record(town, tmp_path, np.random.default_rng(0).integers))
    yellow_ends, green_starts = set(), set()
    for own in by_link.values():
        for (colour, start, end), (following, _, _) in pairwise(own):
            if colour == "green":
                assert following == "yellow" and end - start >= MIN_GREEN
            elif colour == "yellow":
                assert end - start == town.yellow
                yellow_ends.add(end)
            else:
                green_starts.add(end)
    assert len(yellow_ends) > 5
    assert not [
        (end, start) for end in yellow_ends for start in green_starts if -town.yellow < start - end < town.all_red
    ]


@pytest.mark.parametrize("favourite", [0, pytest.param(-1, marks=pytest.mark.thorough)], ids=["first", "last"])
def test_asking_for_one_green_for_ever_leaves_nobody_at_red_past_the_maximum(town, favourite, tmp_path):
    by_link = spans_by_link(town, record(town, tmp_path, lambda counts: np.mod(favourite, counts)))
    longest = max((end - start for own in by_link.values() for colour, start, end in own if colour == "red"), default=0)
    assert longest <= MAX_RED
    assert longest > MAX_RED / 2 or len(by_link) == 1  # the favourite was held for long, unless it is the ramp's green


@pytest.mark.parametrize("agent", [pytest.param("random", marks=pytest.mark.thorough), "movement_dqn"])
def test_a_run_trains_and_evaluates(town, agent, tmp_path):
    small = ("agent.learning_starts=8", "agent.batch_size=4", "steps=16", "env.end=80", "eval.episodes=1")
    assert (
        job.run(settings_of(town.sumocfg, f"agent={agent}", f"out={tmp_path}", *small[2 * (agent == "random") :]))
        == "done"
    )
    (run,) = find_runs(tmp_path)
    last = run.rows()[-1]
    assert last["kind"] == "eval" and last["delay"] > 0 and (last["updates"] > 0) == (agent == "movement_dqn")


def test_a_nema_green_joins_a_phase_from_each_ring(tmp_path):
    with contextlib.closing(make_environment(settings_of(nema(tmp_path).sumocfg, "agent=random"))) as env:
        (greens,) = env.actions
    north_south = {"GGgrrrGGgrrr", "rrGrrrrrGrrr", "GGGrrrrrrrrr", "rrrrrrGGGrrr"}
    assert set(greens) == north_south | {green[3:] + green[:3] for green in north_south}


def test_people_get_across_when_no_car_asks_for_their_green(tmp_path):
    net = crossroads(tmp_path, "--sidewalks.guess", "--crossings.guess")
    walks = "".join(
        f'<person id="{a}{b}" depart="0" departPos="-5"><walk from="{a}C" to="C{b}" arrivalPos="5"/></person>'
        for a, b in ("ns", "ew", "sn", "we")
    )
    record(
        Town(configure(net, walks + '<trip id="car" depart="0" from="nC" to="Cs"/>'), {"C": 2}), tmp_path, np.zeros_like
    )
    walked = ET.parse(tmp_path / "tripinfo-2.xml").findall("personinfo/walk")
    assert len(walked) == 4 and all(0 < float(walk.get("arrival")) < MAX_RED + 40 for walk in walked)


def test_rail_signals_and_crossings_stay_with_sumo(tmp_path):
    town = railway(tmp_path)
    with contextlib.closing(make_environment(settings_of(town.sumocfg, "agent=random"))) as env:
        step, shown = env.reset(2, output=tmp_path), set()
        while not step.last:
            step = env.step(np.array([0]))
            shown |= {(name, env.api.trafficlight.getRedYellowGreenState(name)[0]) for name in "RX"}
        assert "online" not in {env.api.trafficlight.getProgram(name) for name in "RX"}
        env.finish()
    assert {("X", "G"), ("X", "r"), ("R", "G"), ("R", "r")} <= shown
    trains = ET.parse(tmp_path / "tripinfo-2.xml").findall("tripinfo[@vType='train']")
    assert [float(train.get("arrival")) > 0 for train in trains] == [True] * 3
    with pytest.raises(UserError, match="R is not a road signal"):
        preflight.check(settings_of(town.sumocfg, "agent=random", "env.signals=R"))


def test_signals_that_are_not_chosen_keep_their_plan(tmp_path):
    net = tmp_path / "town.net.xml"
    run_tool(
        "netgenerate", "--grid", "--grid.number", 2, "--grid.attach-length", 80, "--tls.set", "A0,A1,B0", "-o", net
    )
    sumocfg = configure(net, towns.flows(net, period=200))
    with contextlib.closing(make_environment(settings_of(sumocfg, "agent=random", "env.signals=[B0,A0]"))) as env:
        env.reset(2)
        env.step(np.array([1, 1]))
        programs = {name: env.api.trafficlight.getProgram(name) for name in ("A0", "A1", "B0")}
    assert programs == {"A0": "online", "A1": "0", "B0": "online"}


def test_an_unknown_signal_is_refused_with_those_there_are(tmp_path):
    with pytest.raises(UserError, match=r"1_2 is not a road signal.*It has C"):
        preflight.check(settings_of(configure(crossroads(tmp_path)), "agent=random", "env.signals=1_2"))


def test_a_network_without_signals_is_refused(tmp_path):
    sumocfg = configure(crossroads(tmp_path, kind="priority"), '<trip id="car" depart="0" from="nC" to="Cs"/>')
    with pytest.raises(UserError, match="no traffic signals"):
        preflight.check(settings_of(sumocfg, "agent=random"))
