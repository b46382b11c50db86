import contextlib
import json
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest
import sumolib

from tlcrl.composition import compose
from tlcrl.runs.assembly import make_environment
from tlcrl.traffic.tools import run_tool


def settings_of(name):
    return compose(f"env={name}", "agent=random")


@pytest.fixture(scope="module")
def ours():
    return sumolib.net.readNet(str(settings_of("woodhull").env.layout().net), withPrograms=True)


@pytest.fixture(scope="module")
def theirs(scenarios):
    if not (net := scenarios / "bronx" / "authors.net.xml").exists():
        pytest.skip(f"the authors' network is not at {net}")
    return sumolib.net.readNet(str(net), withPrograms=True)


def ends(edge):
    return edge.getFromNode().getID(), edge.getToNode().getID()


def plans(net):
    """By junction, since the authors' signals have numbers for ids."""
    return {
        signal.getConnections()[0][0].getEdge().getToNode().getID(): signal.getPrograms()["0"].getPhases()
        for signal in net.getTrafficLights()
    }


def load(net, routes):
    """The cars in all, through Eastchester-Waring and through Waring-Woodhull."""
    passed = [
        {ends(net.getEdge(edge))[1] for edge in route.get("edges").split()[:-1]}
        for route in ET.parse(routes).iter("route")
    ]
    return [len(passed), *(sum(name in each for each in passed) for name in ("Eastchester_Waring", "Waring_Woodhull"))]


def test_the_map_has_the_papers_junctions_streets_and_plans(ours):
    assert (len(ours.getNodes()), len(ours.getEdges())) == (21, 58)
    assert {edge.getLaneNumber() for edge in ours.getEdges()} == {1}
    assert {name: [phase.duration for phase in phases] for name, phases in plans(ours).items()} == {
        **dict.fromkeys(("Waring_Woodhull", "Fenton_Waring"), [42, 3] * 2),
        **dict.fromkeys(("Astor_Eastchester", "Eastchester_Waring", "Eastchester_Mace"), [39, 6] * 2),
    }


def test_junctions_lie_where_the_authors_have_them(ours, theirs):
    shifts = [np.subtract(node.getCoord(), ours.getNode(node.getID()).getCoord()) for node in theirs.getNodes()]
    assert len(shifts) == 21 and np.ptp(shifts, axis=0).max() < 0.2


def test_streets_have_the_authors_lengths_speeds_and_turns(ours, theirs):
    mine = {ends(edge): edge for edge in ours.getEdges()}
    assert mine.keys() == set(map(ends, theirs.getEdges()))
    for edge in theirs.getEdges():
        twin = mine[ends(edge)]
        assert twin.getLength() == pytest.approx(edge.getLength(), abs=2)
        assert set(map(ends, twin.getOutgoing())) == set(map(ends, edge.getOutgoing()))
        if ends(edge) != ("Eastchester_Pelham", "Fenton_Pelham"):  # 40 km/h there, and 50 here
            assert twin.getSpeed() == edge.getSpeed()


def test_every_signal_has_the_authors_greens(ours, theirs):
    def greens(net):
        return {name: [phase.state for phase in phases[::2]] for name, phases in plans(net).items()}

    assert greens(ours) == greens(theirs)


def test_commuters_load_the_map_as_the_authors_population_does(ours, theirs, scenarios, tmp_path):
    scenario, seeds = settings_of("woodhull").env, range(3)
    mine = np.mean([load(ours, *scenario.routes(seed, False, tmp_path)) for seed in seeds], axis=0)
    assert mine == pytest.approx([245, 153, 30], rel=0.2)  # the counts in the authors' own route file

    net, population = (scenarios / "bronx" / f"authors.{kind}.xml" for kind in ("net", "stat"))
    window, loads = ("-b", 30600, "-e", 32400, "--duration-d", 0), []
    for seed in seeds:
        run_tool("activitygen", "-n", net, "-s", population, *window, "--seed", seed, "-o", "trips.xml", cwd=tmp_path)
        run_tool("duarouter", "-n", net, "-r", "trips.xml", "-o", "routes.xml", cwd=tmp_path)
        loads.append(load(theirs, tmp_path / "routes.xml"))
    assert mine == pytest.approx(np.mean(loads, axis=0), rel=0.1)


def test_heavy_demand_keeps_about_seventy_cars_on_the_map_and_clears(tmp_path):
    scenario = settings_of("eastchester_heavy").env
    layout, (routes,) = scenario.layout(), scenario.routes(2, False, tmp_path)
    window = ("-b", layout.begin, "-e", layout.begin + scenario.max_steps, "--time-to-teleport", -1)
    run_tool("sumo", "-n", layout.net, "-r", routes, *window, "--summary", tmp_path / "summary.xml")
    steps = list(ET.parse(tmp_path / "summary.xml").iter("step"))
    assert np.mean([int(step.get("running")) for step in steps[300:1800]]) == pytest.approx(70, rel=0.15)
    assert steps[-1].get("arrived") == "1200"


@pytest.mark.parametrize("name", ["woodhull", "woodhull_heavy"])
def test_demand_follows_the_seed_alone(name, tmp_path):
    def departures(env, seed):
        (routes,) = settings_of(env).env.routes(seed, False, tmp_path)
        return [sorted(element.attrib.items()) for element in ET.parse(routes).iter()]

    assert departures(name, 1) == departures(name.replace("woodhull", "eastchester"), 1) != departures(name, 2)


@pytest.mark.parametrize(
    ("name", "signal", "box"),
    [
        ("woodhull", "Waring_Woodhull", 84),
        ("woodhull_heavy", "Waring_Woodhull", 84),
        ("eastchester", "Eastchester_Waring", 50),
        ("eastchester_heavy", "Eastchester_Waring", 50),
    ],
)
def test_a_preset_controls_one_junction_and_leaves_the_others_to_their_plans(name, signal, box):
    with contextlib.closing(make_environment(compose(f"env={name}", "env.max_steps=60"))) as env:
        step, shown = env.reset(2), set()
        while not step.last:
            step = env.step(np.array([0]))
            shown.add(env.api.trafficlight.getRedYellowGreenState("Fenton_Waring"))
        assert [each.id for each in env.roads.signals] == [signal] and len(env.actions[0]) == 2
        assert step.truncated and len(shown) == 3 and env.views[0].shape[-2:] == (box, box)


JOB = """
import sys, tempfile, pathlib, json
from tlcrl.traffic import tools
run_tool = tools.run_tool
tools.run_tool = lambda name, *arguments, **keys: (print(name), run_tool(name, *arguments, **keys))
from tlcrl.config.settings import build
with tempfile.TemporaryDirectory() as scratch:
    (routes,) = build("env", json.loads(sys.argv[1])).routes(5, False, pathlib.Path(scratch))
print(routes, routes.read_text().count("<vehicle "))
"""


def test_parallel_jobs_generate_the_network_and_each_demand_once(tmp_path, monkeypatch):
    monkeypatch.setenv("TLCRL_CACHE", str(tmp_path))
    command = [sys.executable, "-c", JOB, json.dumps(settings_of("woodhull").config["env"])]
    jobs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    outputs = [job.communicate()[0].splitlines() for job in jobs]
    assert [job.returncode for job in jobs] == [0] * 4
    assert sorted(tool for lines in outputs for tool in lines[:-1]) == ["activitygen", "duarouter", "netconvert"]
    (result,) = {lines[-1] for lines in outputs}
    assert int(result.split()[-1]) > 200
