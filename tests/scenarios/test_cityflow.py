import gzip
import json
import xml.etree.ElementTree as ET

import pytest

from tests.scenarios.cityflow_town import entry, roadnet, save
from tlcrl.cli import main
from tlcrl.runs.evaluation import play
from tlcrl.runs.trial import Trial

FLOW = [entry("wA AB Be", 30), entry("pA Bs", 10, 20, 5, length=12), entry("eB BA", 0, -1, 50)]


@pytest.fixture
def convert(tmp_path, capsys):
    """Gives the exit code and all that was printed. The result is in tmp_path/my town."""

    def command(*more, net=None, flow=FLOW, files=None):
        net_file, flow_file = files or save(tmp_path, net or roadnet(), flow)
        code = main(["scenario", f"cityflow={net_file}", f"flow={flow_file}", f"into={tmp_path / 'my town'}", *more])
        return code, "".join(capsys.readouterr())

    return command


def written(tmp_path, ending):
    return ET.parse(tmp_path / "my town" / f"my_town{ending}").getroot()


def phases_of(net, signal):
    """For each phase: its seconds, and by light the turns that show it."""
    links = {int(link.get("linkIndex")): link for link in net.iterfind(f"connection[@tl='{signal}']")}
    for phase in net.iterfind(f"tlLogic[@id='{signal}']/phase"):
        shown = {}
        for index, light in enumerate(phase.get("state")):
            shown.setdefault(light, set()).add(links[index].get("from") + links[index].get("to")[1])
        yield float(phase.get("duration")), shown


def test_lanes_and_phases_are_mapped_by_connection(convert, tmp_path):
    assert convert()[0] == 0
    net, rights = written(tmp_path, ".net.xml"), {"pAw", "BAp", "rAB", "wAr"}
    assert {(link.get("to"), link.get("fromLane")) for link in net.iterfind("connection[@from='wA']")} == {
        ("Ar", "0"), ("AB", "1"), ("Ap", "2"),
    }  # fmt: skip
    assert not net.findall("connection[@from='Aw']")  # no U-turn at the boundary
    assert [float(net.find(f"edge/lane[@id='{lane}']").get("length")) for lane in ("wA_0", "AB_0")] == [135, 120]
    phases = list(phases_of(net, "A"))
    assert [seconds for seconds, _ in phases] == [20, 3, 2] * 4
    assert [shown["G"] for _, shown in phases[::3]] == [{"wAB", "BAw"}, {"pAr", "rAp"}, {"wAp", "BAr"}, {"pAB", "rAw"}]
    assert phases[1][1]["y"] == {"wAB", "BAw"} and all(shown["g"] == rights for _, shown in phases)


def test_a_left_turn_gives_way_to_oncoming_traffic_and_phases_can_be_picked(convert, tmp_path):
    net = roadnet()
    net["intersections"][0]["trafficLight"]["lightphases"][1]["availableRoadLinks"] += [3, 9]
    assert convert("phases=1,2", net=net, flow=FLOW[:1])[0] == 0
    phases = list(phases_of(written(tmp_path, ".net.xml"), "A"))
    assert len(phases) == 6 and phases[0][1]["G"] == {"wAB", "BAw"} and {"wAp", "BAr"} < phases[0][1]["g"]


def test_every_vehicle_drives_as_its_type_and_travel_time_counts_them_all(convert, tmp_path):
    jam = entry("rA Ap", 100, 109, 0.5)  # more than can enter before the end
    code, text = convert("seconds=120", flow=[*FLOW, jam])
    assert code == 0 and "2 signals, 14 roads and 26 vehicles" in text  # 1 + 3 + 3 + 19
    routes = written(tmp_path, ".rou.xml")
    assert routes.find("flow[@id='flow_1']/route").get("edges") == "pA AB Bs"  # the gap is filled
    lorry = routes.find(f"vType[@id='{routes.find("flow[@id='flow_1']").get('type')}']").attrib
    assert [float(lorry[key]) for key in ("length", "tau", "accel", "sigma")] == [12, 2, 2, 0]

    trial = Trial(("agent=plan", f"env.sumocfg={tmp_path / 'my town' / 'my_town.sumocfg'}"))
    measures = play(trial, [2], tmp_path / "sumo").episodes[2]
    trips = {trip.get("id"): trip.attrib for trip in ET.parse(tmp_path / "sumo" / "tripinfo-2.xml").iter("tripinfo")}
    due = {"flow_0": 30} | {f"flow_1.{i}": 10 + 5 * i for i in range(3)} | {f"flow_2.{i}": 50 * i for i in range(3)}
    due |= {f"flow_3.{i}": 100 + i / 2 for i in range(19)}
    ends = {name: 120 if float(trip["arrival"]) < 0 else float(trip["arrival"]) for name, trip in trips.items()}
    assert measures["vehicles"] == 26 and 0 < measures["throughput"] < 26
    assert any(float(trip["depart"]) < 0 for trip in trips.values())
    assert measures["travel_time"] == pytest.approx(sum(ends[name] - due[name] for name in due) / 26)


def test_gzip_and_windows_files_give_the_same_bytes_and_nothing_is_overwritten(convert, tmp_path):
    assert convert()[0] == 0
    code, text = convert()
    assert code == 2 and "would be overwritten" in text
    (tmp_path / "my town").rename(tmp_path / "first")
    (tmp_path / "a b.gz").write_bytes(gzip.compress(json.dumps(roadnet()).encode()))
    (tmp_path / "c.txt").write_text(json.dumps(FLOW, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert convert(files=(tmp_path / "a b.gz", tmp_path / "c.txt"))[0] == 0
    first, second = ({f.name: f.read_bytes() for f in (tmp_path / name).iterdir()} for name in ("first", "my town"))
    assert first == second and len(first) == 3


def changed(path, value):
    net = node = roadnet()
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return {"net": net}


LINK = ("intersections", 0, "roadLinks", 1)


@pytest.mark.parametrize(
    ("arguments", "keys", "complaint"),
    [
        ((), changed(("roads", 0, "lanes", 1, "maxSpeed"), "fast"), "road AB: lanes.1.maxSpeed"),
        ((), changed(("roads", 0, "endIntersection"), "Z"), "road AB: there is no intersection Z"),
        ((), changed(("roads", 1, "id"), "AB"), "road AB is defined 2 times"),
        ((), changed(("roads", 1, "id"), "a b"), "road a b: id: SUMO takes no id"),
        ((), changed((*LINK, "endRoad"), "Be"), "intersection A, road link 1: road Be does not start here"),
        ((), changed((*LINK, "laneLinks", 0, "startLaneIndex"), 3), "road link 1: road pA has no lane 3"),
        ((), changed(("intersections", 1, "roadLinks"), []), "intersection B, phase 0: there is no road link 11"),
        ((), {"net": FLOW}, "is not a CityFlow roadnet"),
        ((), {"flow": [*FLOW, entry("wA Az")]}, "entry 3: the roadnet has no road Az"),
        ((), {"flow": [entry("Aw wA")]}, "entry 0: there is no way from road Aw to road wA"),
        ((), {"flow": [entry("wA", 9, 5)]}, "entry 0: its endTime, 5, is before its startTime"),
        ((), {"flow": [entry("wA", 0, -1, 0)]}, "entry 0: its interval of 0 s"),
        ((), {"flow": [{"route": ["wA"]}]}, "entry 0: vehicle: is missing"),
        (("phases=1,2",), {"flow": [entry("wA Ap")]}, "entry 0: no phase of intersection A lets it go"),
        (("phases=0,1",), {}, "at no intersection is phase 0 a green"),
    ],
)
def test_a_broken_file_is_named_with_its_road_or_entry_and_writes_nothing(
    convert, tmp_path, arguments, keys, complaint
):
    code, text = convert(*arguments, **keys)
    assert code == 2 and complaint in text and not (tmp_path / "my town").exists()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_truncated_file_is_named(convert, tmp_path, pack):
    net, flow = save(tmp_path, roadnet(), FLOW)
    flow.write_bytes(pack(flow.read_bytes())[:-20])
    code, text = convert(files=(net, flow))
    assert code == 2 and "flow.json is truncated" in text and not (tmp_path / "my town").exists()


@pytest.mark.parametrize(
    ("city", "counts"),
    [("hangzhou", "16 signals, 80 roads and 2,983 vehicles"), ("jinan", "12 signals, 62 roads and 6,295 vehicles")],
)
def test_the_real_cities_keep_all_their_signals_and_vehicles(convert, scenarios, tmp_path, city, counts):
    code, text = convert(files=[scenarios / "cityflow" / city / f"{name}.json.gz" for name in ("roadnet", "flow")])
    assert code == 0 and counts in text
    signals = len(written(tmp_path, ".net.xml").findall("tlLogic"))
    departures = [float(vehicle.get("depart")) for vehicle in written(tmp_path, ".rou.xml").iter("vehicle")]
    assert counts.startswith(f"{signals} ") and f" {len(departures):,} " in counts and departures == sorted(departures)
