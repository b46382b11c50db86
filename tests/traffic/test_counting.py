"""Who counts as late, queued or arrived, and what the user is told."""

import contextlib
import logging
import os
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from benchmarks.audit import read_log, spans
from tests.scenarios.towns import configure, crossroads, node, program, street
from tlcrl.composition import compose
from tlcrl.runs.assembly import make_environment
from tlcrl.traffic import trips

CAR = '<trip id="car" depart="0" from="nC" to="Cs"/>'


def play(sumocfg, *keys, choose=None):
    settings = compose("agent=max_pressure", "env=sumo", f"env.sumocfg={sumocfg}", *keys)
    with contextlib.closing(make_environment(settings)) as env:
        act, steps = settings.agent.start(env, np.random.default_rng(0)), [env.reset(2, output=choose and choose[1])]
        while not steps[-1].last:
            steps.append(env.step(act(steps[-1]) if choose is None else np.array(choose[:1])))
        return steps, env.finish()


@pytest.mark.parametrize("trigger", ["triggered", "containerTriggered"])
def test_a_vehicle_that_nobody_boards_is_not_late_but_one_that_cannot_get_in_is(trigger, tmp_path):
    spare = f'<vehicle id="spare" depart="{trigger}"><route edges="wC Ce"/></vehicle>'
    _, alone = play(configure(crossroads(tmp_path), CAR))
    _, with_spare = play(configure(crossroads(tmp_path), spare + CAR))
    assert with_spare["vehicles"] == 1 and with_spare["delay"] == pytest.approx(alone["delay"], abs=2)
    jam = '<flow id="jam" from="nC" to="Cs" end="1" number="300"/>'
    assert play(configure(crossroads(tmp_path), spare + jam))[1]["vehicles"] == 300


@pytest.mark.parametrize("parking", ["true", "false"])
@pytest.mark.parametrize("warmup", [0, 60])
def test_a_bus_at_its_stop_or_a_parked_car_is_no_queue(parking, warmup, tmp_path):
    stop = f'<stop lane="wC_0" endPos="100" duration="2000" parking="{parking}"/>'
    sumocfg = configure(
        crossroads(tmp_path), f'<trip id="bus" depart="0" from="wC" to="Ce" departSpeed="max">{stop}</trip>'
    )
    keys = ("reward=wait", "env.max_red=40", f"env.warmup={warmup}", "env.program=0")
    steps, measures = play(sumocfg, *keys, choose=(0, tmp_path))
    assert measures["return"] == 0 and not any(step.snapshot.queues().any() for step in steps)
    assert all(
        start < 70 for colour, start, _ in spans(read_log(tmp_path / "signals-2.xml")["C"], 10) if colour == "go"
    )
    assert play(sumocfg, "reward=throughput")[1]["return"] == 0


def test_a_bus_counts_again_when_it_leaves_its_stop_and_its_delay_counts_once(tmp_path):
    bus = '<trip id="bus" depart="0" from="wC" to="Ce"><stop lane="wC_0" endPos="100" duration="40"/></trip>'
    steps, measures = play(configure(crossroads(tmp_path), bus), "reward.blocking=0", choose=(0, tmp_path))
    assert any(step.snapshot.queues().any() for step in steps)
    assert measures["delay"] > 20 and -measures["return"] == pytest.approx(measures["delay"], abs=1)


def test_a_removed_vehicle_has_not_arrived(tmp_path):
    remover = (
        '<calibrator id="c" edge="Cs" pos="20"><flow begin="0" end="400" vehsPerHour="0" speed="13"/></calibrator>'
    )
    demand = CAR + '<trip id="other" depart="0" from="sC" to="Cn"/>'
    _, measures = play(configure(crossroads(tmp_path), demand, remover), choose=(0, tmp_path))
    assert ET.parse(tmp_path / "tripinfo-2.xml").find("tripinfo[@id='car']").get("vaporized") == "calibrator"
    assert (measures["vehicles"], measures["throughput"]) == (2, 1)


@pytest.mark.parametrize(("edge", "crossed"), [("nC", 1), ("Cs", 2)])
def test_a_vehicle_that_is_removed_before_the_stop_line_has_not_crossed_it(edge, crossed, tmp_path):
    remover = (
        f'<calibrator id="c" edge="{edge}" pos="20"><flow begin="8" end="400" vehsPerHour="0" speed="13"/></calibrator>'
    )
    demand = CAR + '<trip id="other" depart="0" from="sC" to="Cn"/>'
    net = crossroads(tmp_path, nodes=node("N", 0, 190), edges=street("N", "n"))
    sumocfg = configure(net, demand.replace('depart="0" from="nC"', 'depart="9" from="Nn"'), remover)
    _, measures = play(sumocfg, "reward=throughput", "env.decision_interval=1", choose=(0, tmp_path))
    assert (measures["throughput"], measures["return"]) == (1, crossed)


def test_a_vehicle_that_is_teleported_past_a_red_light_has_not_crossed(tmp_path):
    sumocfg = configure(crossroads(tmp_path), '<trip id="car" depart="0" from="wC" to="Ce"/>')
    _, measures = play(sumocfg, "reward=throughput", "env.teleport=20", "env.max_red=null", choose=(0, tmp_path))
    assert (measures["teleports"], measures["return"]) == (1, 0)


def test_each_kind_of_sumos_warnings_is_shown_once(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(trips, "_shown", set())
    demand = "".join(f'<trip id="car{n}" depart="{9 * n}" from="nC" to="Cs" arrivalPos="999"/>' for n in range(3))
    sumocfg = configure(crossroads(tmp_path), demand)
    with caplog.at_level(logging.WARNING):
        play(sumocfg), play(sumocfg)
    (warning,) = [message for message in caplog.messages if "arrive" in message]
    assert warning.startswith("SUMO: Vehicle 'car0'") and "more like it" in warning


@pytest.mark.parametrize("room", [100, 9000], ids=["for the routes", "for SUMO's output"])
def test_a_temporary_disk_without_room_is_named(room, tmp_path):
    """A limit on the size of a file stands in for the disk."""
    script = f"""
import resource
from tlcrl.composition import compose
from tlcrl.runs.assembly import make_environment
env = make_environment(compose("agent=random"))
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
step = env.reset(2)
while not step.last:
    step = env.step(step.executed)
env.finish()
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}, capture_output=True, text=True
    )
    assert f"UserError: There is no room for SUMO's files in {tmp_path}" in done.stderr


def test_placeholder_durations_and_programs_of_one_green_give_an_ordinary_delay(tmp_path, caplog):
    net, greens = crossroads(tmp_path), ("GGgrrrGGgrrr", "rrrGGgrrrGGg")
    demand = "".join(f'<flow id="{a}" from="{a}C" to="C{b}" end="350" period="15"/>' for a, b in ("ns", "ew"))
    usual = play(configure(net, demand))[1]
    phases = [(state, 100) for green in greens for state in (green, green.lower().replace("g", "y"))]
    assert play(configure(net, demand, program("traci", *phases)))[1] == usual
    assert "yellow of 100 s becomes 3 s" in caplog.text
    assert play(configure(net, demand, program("a", (greens[1], 60)) + program("b", (greens[0], 60))))[1] == usual


@pytest.mark.parametrize("within", [True, False], ids=["within an interval", "of intervals"])
def test_flows_in_intervals_all_depart_whatever_their_order(within, tmp_path):
    late, early = (f'<flow id="{arm}" from="{arm}C" to="Cs" number="3" {{}}/>' for arm in "nw")
    if within:
        flows = late.format('begin="300"') + early.format('begin="10" end="100"')
        demand = f'<interval begin="0" end="390">{flows}</interval>'
    else:
        demand = f'<interval begin="300" end="390">{late.format("")}</interval>'
        demand += f'<interval begin="10" end="100">{early.format("")}</interval>'
    measures = play(configure(crossroads(tmp_path), demand))[1]
    assert measures["vehicles"] == 6 and measures["delay_max"] < 60
