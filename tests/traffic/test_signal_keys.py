"""The keys and defaults of signal timing, on small networks in SUMO."""

import contextlib
import logging
import xml.etree.ElementTree as ET
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pytest
import yaml

from benchmarks.audit import read_log, spans
from benchmarks.signals import check, check_tightest
from tests.scenarios import towns
from tests.scenarios.towns import configure, crossroads, node, program, street
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs import job
from tlcrl.runs.assembly import make_environment
from tlcrl.runs.evaluation import evaluate
from tlcrl.runs.policy import Policy
from tlcrl.store.folder import find_runs
from tlcrl.traffic import supervision
from tlcrl.traffic.host import import_libsumo
from tlcrl.traffic.tools import SUMO_HOME

NORTH_SOUTH, EAST_WEST = "GGgrrrGGgrrr", "rrrGGgrrrGGg"
ARMS = ["rrr" * arm + "GGG" + "rrr" * (3 - arm) for arm in range(4)]


def cycle(name, *greens, seconds=20):
    return program(name, *(p for g in greens for p in ((g, seconds), (g.lower().replace("g", "y"), 3))))


def environment(sumocfg, *keys):
    return contextlib.closing(make_environment(compose("agent=random", "env=sumo", f"env.sumocfg={sumocfg}", *keys)))


def play(sumocfg, *keys, choose=None):
    """By signal, each stage that SUMO's log shows and its seconds; and the whole log. By default the agent chooses."""
    settings = compose("agent=random", "env=sumo", f"env.sumocfg={sumocfg}", *keys)
    with contextlib.closing(make_environment(settings)) as env:
        act, step = settings.agent.start(env, np.random.default_rng(0)), env.reset(2, output=sumocfg.parent)
        while not step.last:
            step = env.step(act(step) if choose is None else np.full(len(env.actions), choose))
        env.finish()
    log = read_log(sumocfg.parent / "signals-2.xml")
    stages = {
        signal.id: [
            (greens.index(state), end - start)
            for (start, state), (end, _) in pairwise(log[signal.id][:-1])
            if state in greens
        ]
        for signal, greens in zip(env.roads.signals, env.actions, strict=True)
    }
    return stages, log


@pytest.fixture(autouse=True)
def nothing_said_yet():
    supervision._say_once.cache_clear()


@pytest.fixture
def three_signals(tmp_path):
    """With ids that hold a dot, or that Hydra reads as numbers."""
    ids = {"A": "main.1", "B": "12_34", "C": "007"}
    nodes = "".join(node(name, 200 * x, 0, "traffic_light", f'tl="{ids[name]}"') for x, name in enumerate(ids))
    nodes += (
        "".join(node(name.lower(), 200 * x, 150) for x, name in enumerate(ids)) + node("w", -150, 0) + node("e", 550, 0)
    )
    net = towns.convert(tmp_path, nodes, "".join(street(*pair) for pair in ("wA", "AB", "BC", "Ce", "aA", "bB", "cC")))
    return configure(net, towns.flows(net, period=60))


def test_each_signal_keeps_its_own_limits(three_signals):
    keys = ("env.min_green={main.1:22,12_34:12}", "env.yellow={007:5,default:4}", "env.max_green={007:15}")
    stages, log = play(three_signals, *keys, "env.decision_interval=1")
    assert {name: min(seconds for _, seconds in own) for name, own in stages.items()} == {
        "main.1": 22,
        "12_34": 12,
        "007": 7,
    }
    yellows = {
        name: {end - start for colour, start, end in spans(own, 1)[:-1] if colour == "yellow"}
        for name, own in log.items()
    }
    assert yellows == {"main.1": {4}, "12_34": {4}, "007": {5}}
    stages, _ = play(three_signals, *keys, "env.max_red={12_34:40,default:null}", choose=0)
    assert max(seconds for _, seconds in stages["007"]) == 15
    assert stages["12_34"] and max(seconds for _, seconds in stages["12_34"]) < 40 and not stages["main.1"]


def test_a_run_with_limits_by_signal_is_stored_and_played_again(three_signals, tmp_path):
    keys = (
        "agent=constant",
        "agent.period=5",
        "env=sumo",
        f"env.sumocfg={three_signals}",
        "episodes=1",
        "eval.every=0",
    )
    slow = "env.min_green={main.1:100,12_34:100,007:100}"
    for _ in range(2):
        job.run(compose(*keys, slow, "env.max_red=null", "wandb.mode=disabled", f"out={tmp_path / 'runs'}"))
    (run,) = find_runs(tmp_path / "runs")
    assert evaluate(run.path, [2])["switches"] == 3 * 3


def test_on_another_network_a_policy_keeps_the_default_of_a_mapping_and_drops_the_rest(three_signals, tmp_path):
    keys = ("agent=movement_dqn", "env=sumo", f"env.sumocfg={three_signals}", "steps=2", "eval.every=0")
    limits = ("env.min_green={main.1:9,default:100}", "env.max_green={007:200}", "env.max_red=null")
    job.run(compose(*keys, *limits, "wandb.mode=disabled", f"out={tmp_path / 'runs'}"))
    (run,) = find_runs(tmp_path / "runs")
    (tmp_path / "other").mkdir()
    other = configure(crossroads(tmp_path / "other"))
    assert evaluate(run.path, [2], overrides=[f"env.sumocfg={other}", "env.max_green={C:110}"])["switches"] == 3

    libsumo, shown = import_libsumo(), set()
    libsumo.start(["sumo", "-c", str(other)])
    with contextlib.closing(libsumo):
        signals = Policy.load(run.path).attach(libsumo)
        for _ in range(99):
            libsumo.simulationStep()
            signals.step()
            shown.add(libsumo.trafficlight.getRedYellowGreenState("C"))
    assert shown == {NORTH_SOUTH}


@pytest.mark.parametrize(
    ("key", "complaint"),
    [
        ("env.min_green={main.2:9}", r"env.min_green: main.2 is not a road signal.*main.1"),
        ("env.min_green={main.1:-1}", r"env.min_green.*main.1"),
        ("env.order=sorted", r"env.order.*cyclic"),
        ("env.program=night", r"no program 'night'; the signals have '0'"),
        ("env.program={main.1:night}", r"no program 'night'; signal main.1 has '0'"),
        ("env.max_red={main.1:10}", r"env.max_red=10: signal main.1 .* least it can keep is 13 s"),
        ("env.step_length=2", r"multiple of the step, 2 s"),
    ],
)
def test_a_mistake_in_a_key_is_named(three_signals, key, complaint):
    with pytest.raises(UserError, match=complaint), environment(three_signals, key):
        pass


def test_signals_that_a_mapping_leaves_out_get_the_defaults():
    defaults = yaml.safe_load((Path(__file__).parents[2] / "conf/env/_traffic.yaml").read_text())
    assert {key: defaults[key] for key in supervision.UNNAMED} == supervision.UNNAMED


@pytest.mark.parametrize("agent", ["random", "max_pressure", "sotl", "webster", "actuated", "constant"])
def test_cyclic_order_keeps_the_plans_even_where_a_stage_comes_twice(agent, tmp_path):
    order = [0, 1, 0, 2, 3]
    sumocfg = configure(crossroads(tmp_path), additional=cycle("city", *(ARMS[arm] for arm in order)))
    shown = [stage for stage, _ in play(sumocfg, f"agent={agent}", "env.order=cyclic")[0]["C"]]
    assert len(shown) > 8 and shown == (order * 20)[: len(shown)]


def test_under_cyclic_order_a_rule_passes_through_empty_stages_to_reach_a_queue(tmp_path):
    net = crossroads(tmp_path)
    sumocfg = configure(net, '<flow id="f" from="wC" to="Ce" end="300" period="6"/>', cycle("city", *ARMS))
    stages, _ = play(sumocfg, "agent=greedy", "env.order=cyclic", "env.max_red=null")
    assert [stage for stage, _ in stages["C"]] == [0, 1, 2]


def test_min_dur_is_honoured(tmp_path):
    city = cycle("city", NORTH_SOUTH, EAST_WEST).replace('duration="20"', 'duration="20" minDur="18" maxDur="40"', 1)
    for kind in ("static", "actuated"):
        stages, _ = play(
            configure(crossroads(tmp_path), additional=city.replace("static", kind)), "env.decision_interval=1"
        )
        assert [min(seconds for stage, seconds in stages["C"] if stage == own) for own in (0, 1)] == [18, 7]


def test_min_dur_is_a_leftover_in_a_fixed_time_program_that_breaks_it_itself(tmp_path):
    city = cycle("city", NORTH_SOUTH, EAST_WEST).replace('duration="20"', 'duration="20" minDur="25" maxDur="40"', 1)
    stages, _ = play(configure(crossroads(tmp_path), additional=city), "env.decision_interval=1")
    assert min(seconds for stage, seconds in stages["C"] if stage == 0) == 7


def test_the_program_is_named_and_can_be_chosen_also_for_the_plan(tmp_path, caplog):
    programs = cycle("2", *ARMS, seconds=11) + cycle("day", EAST_WEST, NORTH_SOUTH)
    sumocfg = configure(crossroads(tmp_path), additional=programs)
    with caplog.at_level(logging.WARNING), environment(sumocfg) as env:
        assert env.actions == [(EAST_WEST, NORTH_SOUTH)]
    assert "Signal C: program 'day' is used. env.program picks another: '0', '2'." in caplog.messages
    assert play(sumocfg, "agent=plan", "env.program=2")[0]["C"][:5] == [(0, 11), (1, 11), (2, 11), (3, 11), (0, 11)]


def test_a_link_that_is_never_green_is_refused_if_anyone_uses_it(tmp_path, caplog):
    net = crossroads(tmp_path)
    net.write_text(net.read_text().replace(EAST_WEST, "rrrGGgrrrGGr"))
    with pytest.raises(UserError, match=r"Signal C: .* link 11 \(from the west: left\)"), environment(configure(net)):
        pass
    for demand in (
        '<trip id="t" depart="0" from="wC" to="Ce"/>',
        '<vehicle id="v" depart="0"><route edges="wC Ce"/></vehicle>',
    ):
        with environment(configure(net, demand)) as env:
            assert len(env.actions[0]) == 2
        with pytest.raises(UserError, match="link 11"), environment(configure(net, demand.replace("Ce", "Cn"))):
            pass
    assert "link 11 (from the west: left) is never green, and no trip goes there" in caplog.text


def test_the_maximum_red_leaves_an_empty_road_alone(tmp_path):
    sumocfg = configure(crossroads(tmp_path), '<flow id="f" from="nC" to="Cs" end="400" period="9"/>')
    assert [state for _, state in play(sumocfg, "env.max_red=30", choose=0)[1]["C"]] == [NORTH_SOUTH] * 2


def test_walkers_at_either_end_of_a_crossing_with_two_link_indices_call_their_own_green(tmp_path):
    net = crossroads(tmp_path, "--sidewalks.guess", "--crossings.guess")
    text = net.read_text()
    (way,) = (c for c in ET.fromstring(text).iter("connection") if c.get("from") == ":C_c0")
    text = text.replace(
        f'from=":C_c0" to="{way.get("to")}"', f'from=":C_c0" to="{way.get("to")}" tl="C" linkIndex="16"'
    )
    root = ET.ElementTree(ET.fromstring(text))
    for phase in root.iter("phase"):
        phase.set("state", phase.get("state") + "r")
    logic = root.find("tlLogic")
    logic.extend(ET.Element("phase", state=state, duration="10") for state in ("r" * 16 + "G", "r" * 17))
    root.write(net)
    people = "".join(
        f'<personFlow id="{a}{b}" end="400" period="50" departPos="-9">'
        f'<walk from="{a}C" to="C{b}" arrivalPos="5"/></personFlow>'
        for a, b in ("nw", "ne", "en", "wn", "ew", "we")
    )
    sumocfg = configure(net, towns.flows(net, period=90) + people)
    stages, log = play(sumocfg, "env.max_red=70", choose=0)
    assert 2 in [stage for stage, _ in stages["C"]]
    assert {colour for colour, _, _ in spans(log["C"], 16)} == {"go", "red"}
    assert not [fault for _, faults in check(sumocfg, ["env.max_red=70"], towns.SECONDS) for fault in faults]


def test_a_cyclists_second_stop_line_is_no_crossing():
    with environment(SUMO_HOME / "tools/game/fokr_bs_demo.sumocfg") as env:
        (signal,) = env.roads.signals
    assert signal.crossings == set(range(38, 46))
    assert len(signal.program.greens) == 5
    assert env.timings[0].intergreen[15, 21] * env.tick == 12


@pytest.mark.parametrize(
    "name",
    [
        "fokr_bs_demo",
        pytest.param("bs3d", marks=pytest.mark.thorough),
        pytest.param("fkk_in", marks=pytest.mark.thorough),
    ],
)
def test_sumos_own_real_plans_pass_the_audit(name):
    results = check_tightest(SUMO_HOME / f"tools/game/{name}.sumocfg", ["env.step_length=1"], 300)
    assert [faults for _, faults in results] == [[]] * 3


def test_the_step_length_can_be_set(tmp_path):
    play(configure(crossroads(tmp_path)), "env.step_length=0.25", "env.end=10")
    times = [float(row.get("time")) for row in ET.parse(tmp_path / "signals-2.xml").iter("tlsState")]
    assert [step for step, _ in groupby(np.diff(times))] == [0.25] and len(times) == 40


def test_evaluations_may_decide_more_often_than_training_and_last_as_long(tmp_path):
    keys = "env.decision_interval=5", "env.eval_decision_interval=2", "env.max_steps=8"
    times = {}
    with environment(configure(crossroads(tmp_path)), *keys) as env:
        for evaluation in (True, False):
            steps = [env.reset(2, evaluation=evaluation)]
            while not steps[-1].last:
                steps.append(env.step(steps[-1].executed))
            times[evaluation] = [step.snapshot.time for step in steps]
    assert times == {False: list(range(0, 41, 5)), True: list(range(0, 41, 2))}
    tuning = "agent=movement_dqn", "source=pretrained"
    assert [compose(*tuning, *typed).env.eval_decision_interval for typed in ((), keys[:1])] == [2, None]
