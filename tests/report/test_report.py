"""One report on a crossroads with cars, buses and walkers, checked against SUMO's files by separate code."""

import contextlib
import csv
import io
import json
import xml.etree.ElementTree as ET
from html.parser import HTMLParser
from statistics import fmean, stdev
from types import SimpleNamespace

import pytest

from tests.runs.jobs import train
from tests.scenarios.towns import configure, crossroads, flows, program, walks
from tlcrl.cli import main

pytestmark = pytest.mark.xdist_group("report")  # so that one worker makes the report, and not each

STREET = '=1+1 <script>alert("Straße")</script> & $x$'
TYPES = '<vType id="coach" vClass="bus"/><flow id="bus" type="coach" from="wC" to="Ce" end="400" period="30"/>'
SEEDS = (2, 3)
T_FOR_TWO_SEEDS = 12.706205


def report(folder, *keys):
    with contextlib.redirect_stdout(io.StringIO()) as said:
        assert main(["report", *keys, f"into={folder}", f"sumo_output={folder}/sumo"]) == 0
    summary = json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)

    def table(name, **wanted):
        rows = csv.DictReader((folder / f"{name}.csv").open(encoding="utf-8-sig"))
        return [row for row in rows if wanted.items() <= row.items()]

    def sumo(controller, name, condition="as-given"):
        return [ET.parse(file) for file in sorted((folder / "sumo" / controller / condition).glob(f"{name}-*.xml"))]

    page = (folder / "report.html").read_text(encoding="utf-8")
    return SimpleNamespace(said=said.getvalue(), page=page, table=table, sumo=sumo, **summary)


def delay(trip):
    return float(trip.get("timeLoss")) + float(trip.get("departDelay"))


def mean_delays(files, keep=lambda trip: True):
    return [fmean(map(delay, filter(keep, file.iter("tripinfo")))) for file in files]


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    net = crossroads(tmp_path_factory.mktemp("town"), "--sidewalks.guess", "--crossings.guess", lanes=2)
    tree = ET.parse(net)
    tree.find("edge[@id='nC']").set("name", STREET)
    tree.write(net, "utf-8")
    return f"env.sumocfg={configure(net, TYPES + flows(net, period=40) + walks(40))}", "env.end=240"


@pytest.fixture(scope="module")
def full(town, tmp_path_factory):
    return report(tmp_path_factory.mktemp("a report"), *town, "agents=max_pressure", "seeds=2,3", "occupancy={bus:40}")


def test_the_verdict_and_its_paired_interval_follow_from_sumos_trips(full):
    plan, rule = (mean_delays(full.sumo(name, "tripinfo")) for name in ("plan", "max_pressure"))
    changes = [after - before for before, after in zip(plan, rule, strict=True)]
    found = full.controllers["max_pressure"]
    assert full.controllers["plan"]["delay"] == pytest.approx(fmean(plan))
    assert (found["delay"], found["worst_episode"]) == pytest.approx((fmean(rule), max(rule)))
    assert found["change"] == pytest.approx(fmean(changes))
    assert found["margin"] == pytest.approx(T_FOR_TWO_SEEDS * stdev(changes) / 2**0.5)
    assert f"A vehicle loses {fmean(rule):.1f} s instead of {fmean(plan):.1f} s" in full.verdict
    assert full.verdict in full.said


@pytest.mark.parametrize("name", ["plan", "max_pressure"])
def test_classes_people_and_emissions_follow_from_sumos_trips(full, name):
    files, found = full.sumo(name, "tripinfo"), full.controllers[name]
    buses = mean_delays(files, lambda trip: trip.get("vType") == "coach")
    assert found["classes"]["bus"]["delay"] == pytest.approx(fmean(buses))
    waits, people, co2, stops = [], [], [], []
    for file in files:
        trips = list(file.iter("tripinfo"))
        walked = [walk for walk in file.iter("walk") if float(walk.get("depart")) >= 0]
        waits.append([float(walk.get("waitingTime")) for walk in walked])
        lost = [max(float(walk.get("timeLoss")), float(walk.get("waitingTime"))) for walk in walked]
        weights = [40 if trip.get("vType") == "coach" else 1.3 for trip in trips] + [1] * len(lost)
        people.append(fmean([*map(delay, trips), *lost], weights))
        co2.append(sum(float(each.get("CO2_abs")) for each in file.iter("emissions")) / 1e6)
        stops.append(fmean(int(trip.get("waitingCount")) for trip in trips))
    assert found["walker_wait"] == pytest.approx(fmean(map(fmean, waits)))
    assert found["classes"]["pedestrian"]["wait_max"] == max(map(max, waits)) > 0
    assert [found["person_delay"], found["co2_kg"], found["stops"]] == pytest.approx(
        [*map(fmean, (people, co2, stops))]
    )
    assert found["co2_kg"] > 0


def test_each_approach_is_charged_what_its_vehicles_lost(full):
    """Here every vehicle starts on an approach, and loses nearly all its time there."""
    files = full.sumo("plan", "tripinfo")
    approaches = full.table("approaches", controller="plan")
    assert len(approaches) == 4
    for row in approaches:
        own = mean_delays(files, lambda trip, edge=row["edge"]: trip.get("departLane").startswith(edge))
        assert 0 < fmean(own) - float(row["delay"]) < 3.5
        assert float(row["queue_p95"]) <= float(row["queue_max"]) < float(row["room"]) < 150
    (balance,), (junction,) = (full.table(name, controller="plan") for name in ("balance", "junctions"))
    assert float(junction["adds"]) == pytest.approx(float(balance["at_signals"]))
    assert 0 < float(balance["elsewhere"]) < 0.15 * float(balance["delay"])


def test_green_shares_follow_from_sumos_log(full):
    logs = full.sumo("max_pressure", "signals")
    for row in full.table("greens", controller="max_pressure"):
        lights = [entry.get("state")[int(row["link"])] for log in logs for entry in log.iter("tlsState")]
        assert float(row["green_share"]) == pytest.approx(fmean(light in "Gg" for light in lights))
    for row in full.table("safety"):
        assert int(row["intergreens"]) > int(row["short_intergreens"]) == int(row["over_max_red"]) == 0


def test_each_stress_changes_the_traffic_and_is_compared_with_the_plan_under_it(full):
    conditions = ("0.8-times-the-demand", "as-given", "1.2-times-the-demand", "1.4-times-the-demand")
    vehicles = [len(full.sumo("plan", "tripinfo", name)[0].findall("tripinfo")) for name in conditions]
    assert vehicles == sorted(set(vehicles))
    for scale in (0.8, 1.2, 1.4):
        plan, rule = (full.sumo(name, "tripinfo", f"{scale}-times-the-demand") for name in ("plan", "max_pressure"))
        change = full.controllers["max_pressure"]["stress"][f"{scale} times the demand"]["change"]
        assert change == pytest.approx(fmean(mean_delays(rule)) - fmean(mean_delays(plan)))
    for file in full.sumo("plan", "tripinfo", "one-lane-closed"):
        (stood,) = [time for trip in file.iter("tripinfo") if (time := float(trip.get("stopTime")))]
        assert 20 < stood <= 80
    blind = fmean(mean_delays(full.sumo("max_pressure", "tripinfo", "25-of-sensors-dead")))
    assert blind != pytest.approx(full.controllers["max_pressure"]["delay"])
    change = full.controllers["max_pressure"]["stress"]["25% of sensors dead"]["change"]
    assert change == pytest.approx(blind - full.controllers["plan"]["delay"])


def test_a_street_name_stays_text_and_the_page_needs_nothing_else(full):
    tags, text = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), text.append
    parser.feed(full.page)
    assert f"{STREET} from the north" in "".join(text)
    assert "script" not in {name for name, _ in tags}
    addresses = [value for _, attributes in tags for key, value in attributes if key.endswith(("href", "src"))]
    assert addresses and all(address.startswith(("#", "data:")) for address in addresses)
    assert full.table("approaches", edge="nC")[0]["approach"] == f"'{STREET} from the north"


def test_a_run_that_is_worse_than_the_plan_is_told_so_and_sets_the_scenario(tmp_path):
    net = crossroads(tmp_path)
    demand = '<flow id="main" from="wC" to="Ce" end="200" period="4"/><flow id="side" from="nC" to="Cs" number="2"/>'
    scenario = f"env.sumocfg={configure(net, demand)}", "env.end=200", "env.max_red=null", "env.yellow=4"
    run = train(tmp_path / "a, b", *scenario, "agent=constant", "agent.period=150", "episodes=0", "eval.every=0")
    found = report(tmp_path / "report", f"run={run.path}", "agents=[]", "stress=false", "seeds=2,3")
    assert found.verdict.startswith("constant is worse than the plan")
    assert "Delay rises for cars" in found.verdict and "from the west" in found.verdict
    assert found.controllers[run.path.name]["outcome"] == "worse"
    (west,) = found.table("approaches", controller=run.path.name, edge="wC")
    assert (west["level_of_service"], float(west["full_share"]) > 0.05) == ("F", True)
    # The plan's yellow is 3 s, which is less than the run's scenario asks for.
    plan, own = found.table("safety")
    assert int(plan["short_intergreens"]) > int(own["short_intergreens"]) == 0
    assert (plan["shortest_yellow"], own["shortest_yellow"]) == ("3", "4")


@pytest.mark.thorough
def test_a_plan_that_keeps_someone_past_the_maximum_red_is_found_out(tmp_path):
    net = crossroads(tmp_path)
    phases = ("GGgrrrGGgrrr", 100), ("yyyrrryyyrrr", 3), ("rrrGGgrrrGGg", 20), ("rrryyyrrryyy", 3)
    scenario = f"env.sumocfg={configure(net, additional=program('slow', *phases))}", "env.end=130", "env.max_red=60"
    plan, rule = report(tmp_path / "report", *scenario, "agents=sotl", "stress=false", "seeds=2").table("safety")
    assert int(plan["over_max_red"]) > int(rule["over_max_red"]) == 0
    assert 75 < float(plan["longest_wait_at_red"]) < float(plan["longest_red"]) == 103


def test_a_scenario_without_signals_or_traffic_gets_a_clear_message(tmp_path, capsys):
    def refusal(*keys):
        assert main(["report", *keys, f"into={tmp_path}/report"]) == 2
        assert not (tmp_path / "report" / "report.html").exists()
        return capsys.readouterr().err

    trip = '<trip id="one" from="nC" to="Cs" depart="0"/>'
    assert "no traffic signals" in refusal(f"env.sumocfg={configure(crossroads(tmp_path, kind='priority'), trip)}")
    net = crossroads(tmp_path)
    assert "no trips or flows" in refusal(f"env.sumocfg={configure(net, '')}")
    nobody = configure(net, '<flow id="none" from="nC" to="Cs" end="400" probability="0.000001"/>')
    assert "No vehicle is due" in refusal(f"env.sumocfg={nobody}", "env.end=20", "agents=actuated")
    assert "Name what to report on" in refusal()
    assert "busses is not one of SUMO's vehicle classes" in refusal("env=grid", "occupancy={busses:3}")
    assert "no traffic to report on" in refusal("env=chain")
