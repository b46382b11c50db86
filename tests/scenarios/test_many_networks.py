"""Generated towns, several scenarios in one run, and ranges of demand."""

import contextlib
import xml.etree.ElementTree as ET
from collections import Counter

import numpy as np
import pytest

from tests.agents.made_up import JOINT
from tests.runs.jobs import assert_same_run, train
from tests.scenarios.towns import configure, convert, crossroads, flows, node, street
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs.assembly import make_environment
from tlcrl.runs.evaluation import evaluate

SHORT = ("env.max_steps=12", "eval.every=0")
DQN = ("agent=movement_dqn", "abstraction=detailed", "agent.learning_starts=6", "agent.batch_size=8")


def files_of(seed, scratch, *keys):
    town = compose("env=towns", "env.seconds=600", *keys).env.episode(seed)
    net = ET.parse(town.layout().net).getroot()
    return net, ET.parse(town.routes(seed, False, scratch)[0]).getroot()


def test_a_seed_determines_its_town_and_the_demand_follows_the_scale(tmp_path):
    first, again, other = ([*map(ET.tostring, files_of(seed, tmp_path))] for seed in (2, 2, 3))
    assert first == again and first[0] != other[0]
    assert ET.tostring(files_of(9, tmp_path, "env.town=2")[0]) == first[0]
    few, many = (len(files_of(2, tmp_path, "env.load=0.5", f"env.scale={x}")[1].findall("vehicle")) for x in (1, 2))
    assert many == pytest.approx(2 * few, rel=0.2)


@pytest.mark.thorough
def test_towns_have_what_real_maps_have_and_every_one_plays(tmp_path):
    seen = Counter()
    for seed in range(60):
        net, routes = files_of(seed, tmp_path)
        signals = {junction.get("id") for junction in net.iterfind("junction[@type='traffic_light']")}
        roads = net.findall("edge[@to]")
        seen.update(
            f"{n} arms" for n in Counter(road.get("to") for road in roads if road.get("to") in signals).values()
        )
        between = [float(road[0].get("length")) for road in roads if {road.get("from"), road.get("to")} <= signals]
        seen.update(vehicle.get("type", "walker") for vehicle in routes.iterfind("*[@depart]"))
        seen.update(
            close=min(between, default=99) < 20,
            joined=len(net.findall("tlLogic")) < len(signals),
            left_hand=net.get("lefthand") == "true",
            crossing=len(net.findall("edge[@function='crossing']")),
            side_road=len(net.findall("connection[@state='m'][@via]")),
        )
    wanted = {"3 arms", "4 arms", "5 arms", "close", "joined", "left_hand", "crossing", "side_road"}
    assert wanted | {"bus", "bicycle", "walker"} <= (+seen).keys()
    with contextlib.closing(make_environment(compose("agent=plan", "env=towns", "env.seconds=60"))) as env:
        for seed in range(60):
            step = env.reset(seed)
            while not step.last:
                step = env.step(step.executed)
            assert env.finish()["length"] == 12


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.thorough)])
def test_a_run_on_towns_resumes_exactly(workers, tmp_path):
    keys = ("env=towns", *SHORT, *DQN, "episodes=2", f"workers={workers}")
    assert train(tmp_path / "stopped", *keys, stop_after=16).status()["state"] == "stopped"
    assert_same_run(run := train(tmp_path / "stopped", *keys), train(tmp_path / "whole", *keys))
    assert run.rows()[-1]["updates"] > 0


@pytest.fixture
def two_maps(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    nodes = node("A", 0, 0, "traffic_light") + node("B", 90, 0, "traffic_light")
    nodes += node("w", -90, 0) + node("e", 190, 0) + node("a", 0, 90) + node("b", 90, 90)
    corridor = convert(tmp_path / "b", nodes, "".join(street(*pair) for pair in ("wA", "AB", "Be", "aA", "bB")))
    return configure(crossroads(tmp_path / "a", lanes=2)), configure(corridor, flows(corridor, period=100))


@pytest.mark.parametrize("agent", [DQN, ("agent=ppo", "agent.rollout_steps=10", "abstraction=queue_phase")])
def test_one_policy_trains_on_several_scenarios_in_turn_and_keeps_their_files(agent, two_maps, tmp_path):
    run = train(tmp_path / "runs", "env=sumo", "env.sumocfg=[{},{}]".format(*two_maps), *SHORT, *agent, "episodes=4")
    counts = [row["vehicles"] for row in run.rows()]
    assert counts[:2] == counts[2:] and counts[0] != counts[1]
    assert run.rows()[-1]["updates"] > 0 and run.path.name.startswith("town_town-")
    for sumocfg in two_maps:
        sumocfg.unlink()
    assert {episode["vehicles"] for episode in evaluate(run.path, [2, 3])["episodes"]} == set(counts)


def test_a_network_that_is_built_for_one_layout_is_refused(two_maps):
    with pytest.raises(UserError, match="built for one layout"):
        make_environment(compose("env.sumocfg=[{},{}]".format(*two_maps), "abstraction=queue", JOINT))


def test_each_episode_draws_its_demand_from_the_range(two_maps):
    counts = []
    with contextlib.closing(
        make_environment(compose("agent=plan", f"env.sumocfg={two_maps[0]}", "env.end=100", "env.scale=[0.5,2]"))
    ) as env:
        for seed in (2, 3, 4, 2):
            step = env.reset(seed)
            while not step.last:
                step = env.step(np.zeros(1, int))
            counts.append(env.finish()["vehicles"])
    assert counts[0] == counts[3] and len(set(counts)) == 3 and all(24 <= count <= 96 for count in counts)
    with pytest.raises(UserError, match=r"\[low,high\]"):
        compose(f"env.sumocfg={two_maps[0]}", "env.scale=[2,1]")
