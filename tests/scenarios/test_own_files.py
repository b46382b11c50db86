"""env=sumo on files as people have them."""

import contextlib
import gzip
import shutil
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from tests.scenarios import towns
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs.assembly import make_environment
from tlcrl.runs.identity import identify
from tlcrl.traffic.tools import run_tool

MAPS = ("cologne1", "cologne8", "ingolstadt1", "ingolstadt7", "ingolstadt21")


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    return towns.crossroads(tmp_path_factory.mktemp("master"))


@pytest.fixture
def net(master, tmp_path):
    (tmp_path / "town").mkdir()
    return shutil.copyfile(master, tmp_path / "town" / master.name)


def settings_of(sumocfg, *overrides):
    return compose("env=sumo", "agent=random", f"env.sumocfg={sumocfg}", *overrides)


def play(sumocfg, *overrides, evaluation=False, seed=2):
    with contextlib.closing(make_environment(settings_of(sumocfg, *overrides))) as env:
        step = env.reset(seed, evaluation=evaluation)
        while not step.last:
            step = env.step(np.array([int(step.snapshot.time // 20 % 2)]))
        return env.finish()


@pytest.fixture(scope="module")
def plain_result(master):
    return play(towns.configure(master))


def test_the_preset_rewards_delay_unless_told_otherwise(net):
    sumocfg = towns.configure(net)
    assert settings_of(sumocfg).config["reward"]["name"] == "delay"
    assert settings_of(sumocfg, "reward=wait").config["reward"]["name"] == "wait"


@pytest.mark.parametrize("name", MAPS)
def test_a_real_map_under_its_plan_is_the_simulation_that_sumo_runs_from_the_sumocfg(name, scenarios, tmp_path):
    sumocfg = scenarios / name / f"{name}.sumocfg"
    end = settings_of(sumocfg).env.layout().begin + 200
    with contextlib.closing(make_environment(settings_of(sumocfg, "agent=plan", f"env.end={end}"))) as env:
        step = env.reset(3, output=tmp_path)
        while not step.last:
            step = env.step(step.executed)
        env.finish()
    theirs = tmp_path / "theirs.xml"
    run_tool("sumo", "-c", sumocfg, "--seed", 3, "--end", end, "--collision.action", "warn", "--tripinfo", theirs)

    def arrivals(path):
        return [trip.attrib for trip in ET.parse(path).iter("tripinfo") if float(trip.get("arrival")) >= 0]

    assert len(arrivals(theirs)) > 15
    assert arrivals(tmp_path / "tripinfo-3.xml") == arrivals(theirs)


def test_a_network_with_route_files_needs_no_sumocfg(net, plain_result):
    routes = towns.configure(net).with_name("town.rou.xml")
    files = (f"env.net_file={net}", f"env.route_files={routes}", f"env.end={towns.SECONDS}")
    assert play("null", *files) == plain_result


def test_gzipped_files_in_a_folder_with_spaces_accents_and_commas_give_the_same_episode(net, tmp_path, plain_result):
    sumocfg = towns.configure(net)
    folder = tmp_path / "Köln (Süd), 100% v=2"
    folder.mkdir()
    for old, new in (("town.net.xml", "mein Netz.net.xml.gz"), ("town.rou.xml", "Straße.rou.xml.gz")):
        (folder / new).write_bytes(gzip.compress(net.with_name(old).read_bytes()))
    text = sumocfg.read_text().replace("town.net.xml", "mein%20Netz.net.xml.gz")  # as netedit saves a space
    (folder / "Köln.sumocfg").write_text(text.replace("town.rou.xml", "Straße.rou.xml.gz"), encoding="utf-8-sig")
    assert play(folder / "Köln.sumocfg") == plain_result
    assert settings_of(folder / "Köln.sumocfg").env.title() == "Köln"


def test_synonyms_short_names_and_other_ways_to_give_a_value_are_understood(net, plain_result, monkeypatch):
    monkeypatch.setenv("TOWN", str(net.parent))
    body = '<input><n v="${TOWN}/town.net.xml"/><routes> town.rou.xml </routes></input><e value="0:06:40"/>'
    assert play(towns.write(towns.configure(net), "sumoConfiguration", body)) == plain_result


def test_the_sumocfg_cannot_change_seeds_teleports_or_who_is_counted(net, plain_result):
    options = {
        "end": towns.SECONDS, "seed": 7, "random": "true", "time-to-teleport": 5, "time-to-teleport.highways": 5,
        "max-depart-delay": 1, "collision.action": "remove", "device.tripinfo.probability": 0.1, "remote-port": 8813,
        "gui-settings-file": "absent.xml", "start": "true", "output-prefix": "TIME", "human-readable-time": "true",
    }  # fmt: skip
    body = "".join(f'<{name} value="{value}"/>' for name, value in options.items())
    assert play(towns.configure(net, options=body)) == plain_result


def test_options_that_shape_the_traffic_are_kept(net, plain_result):
    body = f'<end value="{towns.SECONDS}"/><carfollow.model value="IDM"/>'
    assert play(towns.configure(net, options=body))["delay"] != plain_result["delay"]


def test_nothing_is_written_into_the_users_folder(net, monkeypatch):
    detectors = (
        '<inductionLoop id="a" lane="nC_0" pos="5" period="9" file="e1.xml"/>'
        '<e2Detector id="b" lane="nC_0" pos="5" length="9" period="9" file="out/e2.xml"/>'
        '<edgeData id="c" file="edges.xml" edgesFile="chosen.txt"/>'
        '<calibrator id="d" edge="Cn" pos="5" output="calibrator.xml"/>'
        '<timedEvent type="SaveTLSSwitchTimes" source="C" dest="switches.xml"/>'
        '<include href="more/deeper.add.xml"/>'
    )
    net.with_name("chosen.txt").write_text("edge:nC\n")
    net.with_name("more").mkdir()
    deeper = '<instantInductionLoop id="i" lane="sC_0" pos="5" file="instant.xml"/>'
    towns.write(net.with_name("more") / "deeper.add.xml", "additional", deeper)
    actuated = net.read_text().replace('type="static"', 'type="actuated"')
    net.write_text(actuated.replace("</tlLogic>", '<param key="file" value="loops.xml"/></tlLogic>'))
    watched = '<vType id="DEFAULT_VEHTYPE"><param key="has.ssm.device" value="true"/></vType>'
    outputs = '<end value="60"/><fcd-output value="fcd.xml"/><summary value="s.xml"/><log value="log.txt"/>'
    outputs += '<save-state.period value="10"/><device.rerouting.output value="weights.xml"/>'
    sumocfg = towns.configure(net, watched + towns.flows(net), detectors, outputs)
    monkeypatch.chdir(net.parent)
    before = sorted(net.parent.rglob("*"))

    assert play(sumocfg)["vehicles"] > 0
    assert sorted(net.parent.rglob("*")) == before
    with contextlib.closing(make_environment(settings_of(sumocfg))) as env:
        env.reset(2)
        assert "a" in env.api.inductionloop.getIDList() and env.api.calibrator.getIDList() == ("d",)


def test_demand_may_lie_in_additional_files_alone(net, plain_result):
    assert play(towns.configure(net, "", additional=towns.flows(net)), "env.route_files=[]") == plain_result


def test_a_begin_time_on_the_clock_starts_the_episode_there(net, plain_result):
    window = '<begin value="7:30:00"/><end value="27400"/>'
    result = play(towns.configure(net, towns.flows(net, begin=27000), options=window))
    assert (result["length"], result["vehicles"]) == (plain_result["length"], plain_result["vehicles"])


def test_without_a_begin_time_the_empty_hours_are_skipped(net):
    assert settings_of(towns.configure(net, towns.flows(net, begin=27000), options="")).env.layout().begin == 25200


def test_without_an_end_time_the_episode_lasts_until_everyone_has_arrived(net, plain_result):
    result = play(towns.configure(net, options=""))
    assert result["throughput"] == result["vehicles"] == plain_result["vehicles"] > plain_result["throughput"]


def test_a_saved_state_sets_the_begin_time_and_brings_its_vehicles(net):
    sumocfg = towns.configure(net)
    run_tool("sumo", "-c", sumocfg, "--save-state.times", 100, "--save-state.files", net.with_name("noon.xml.gz"))
    sumocfg = towns.configure(net, options='<load-state value="noon.xml.gz"/><end value="200"/>')
    with contextlib.closing(make_environment(settings_of(sumocfg))) as env:
        env.reset(2)
        assert env.api.simulation.getTime() == 100 and env.api.vehicle.getIDCount() > 10


def test_demand_is_scaled_on_top_of_the_sumocfgs_own_scale(net, plain_result):
    sumocfg = towns.configure(net, options=f'<end value="{towns.SECONDS}"/><scale value="4"/>')
    assert play(sumocfg, "env.scale=0.125")["vehicles"] == pytest.approx(plain_result["vehicles"] / 2, abs=6)


def test_a_time_window_keeps_only_the_trips_within_it(net):
    trips = "".join(f'<trip id="{second}" depart="{second}" from="nC" to="Cs"/>' for second in range(0, 400, 10))
    result = play(towns.configure(net, trips), "env.begin=95", "env.end=0:03:15")
    assert (result["vehicles"], result["length"]) == (10, 20)


def test_evaluation_can_use_other_trips_and_says_when_it_does_not(net, plain_result):
    sumocfg = towns.configure(net)
    other = towns.write(net.with_name("other.rou.xml"), "routes", '<trip id="one" depart="0" from="nC" to="Cs"/>')
    copied = shutil.copy(net.with_name("town.rou.xml"), net.with_name("copy.rou.xml"))
    assert play(sumocfg, f"env.eval_route_files={other}", evaluation=True)["vehicles"] == 1
    assert play(sumocfg, f"env.eval_route_files={other}") == plain_result
    assert settings_of(sumocfg, f"env.eval_route_files={other}").env.holds_out_demand()
    assert not settings_of(sumocfg, f"env.eval_route_files={copied}").env.holds_out_demand()
    assert not settings_of(sumocfg).env.holds_out_demand()


def test_random_flows_give_evaluation_other_trips_by_themselves(net):
    sumocfg = towns.configure(net, '<flow id="f" from="nC" to="Cs" end="400" probability="0.2"/>')
    assert settings_of(sumocfg).env.holds_out_demand()
    assert play(sumocfg, seed=2)["vehicles"] != play(sumocfg, seed=3)["vehicles"]


def test_a_runs_identity_follows_the_contents_of_every_file_and_not_their_place(net, tmp_path):
    included = towns.write(net.with_name("types.xml"), "additional", '<vType id="van"/>')
    sumocfg = towns.configure(net, additional='<include href="types.xml"/>')
    original = identify(settings_of(sumocfg)).id
    moved = shutil.copytree(net.parent, tmp_path / "moved")
    assert identify(settings_of(moved / sumocfg.name)).id == original
    towns.write(included, "additional", '<vType id="van" length="9"/>')
    assert identify(settings_of(sumocfg)).id != original


def cut(path):
    path.write_bytes(path.read_bytes()[:-30])


def cut_gzipped(path):
    path.write_bytes(gzip.compress(path.read_bytes())[:-30])


@pytest.mark.parametrize("name", ["town.sumocfg", "town.net.xml", "town.rou.xml", "town.add.xml"])
@pytest.mark.parametrize(
    ("damage", "complaint"),
    [(lambda path: path.unlink(), "No such file"), (cut, "truncated"), (cut_gzipped, "truncated")],
    ids=["missing", "cut", "cut gzipped"],
)
def test_a_damaged_file_is_named_in_one_line(net, name, damage, complaint):
    sumocfg = towns.configure(net, additional='<vType id="van" length="6" vClass="delivery"/>')
    damage(net.with_name(name))
    with pytest.raises(UserError, match=rf"^\S+{name}.*{complaint}.*$"):
        settings_of(sumocfg).env.layout()


@pytest.mark.parametrize(
    ("options", "overrides", "complaint"),
    [
        ('<step-lenght value="1"/>', (), "no option 'step-lenght'"),
        ('<mesosim value="true"/>', (), "mesoscopic"),
        ('<begin value="noon"/>', (), "begin should be a number"),
        ('<net value="town.rou.xml"/>', (), "not a SUMO network"),
        ('<additional value="town.sumocfg"/>', ("env.route_files=[]",), "no trips or flows"),
        ("", ("env.begin=500", "env.end=500"), "would end at 500 s"),
        ("", ("env.begin=1:00:00",), "No training trip departs from 3600.*covers 0 to 400"),
        ("", ("env.begin=soon",), "seconds or h:m:s"),
        ("", ("env.sumocfg=null",), "needs env.sumocfg"),
    ],
)
def test_a_scenario_that_cannot_work_is_refused_with_the_reason(net, options, overrides, complaint):
    with pytest.raises(UserError, match=complaint):
        settings_of(towns.configure(net, options=options), *overrides).env.layout()


def test_a_file_that_includes_itself_is_refused(net):
    with pytest.raises(UserError, match="includes itself"):
        settings_of(towns.configure(net, additional='<include href="town.add.xml"/>')).env.layout()


def test_routes_for_another_network_are_refused(net):
    trips = '<trip id="a" depart="0" from="nC" to="Cs"/><trip id="b" depart="300" from="nC" to="elsewhere"/>'
    with pytest.raises(UserError, match=r"town\.net\.xml lacks, such as elsewhere"):
        settings_of(towns.configure(net, trips)).env.layout()


@pytest.mark.parametrize("extra", ["", ' line="7"'], ids=["cars", "buses"])
def test_an_unsorted_file_plays_as_the_sorted_one(net, extra):
    def trips(*seconds):
        return "".join(f'<trip id="t{time}" depart="{time}" from="nC" to="Cs"{extra}/>' for time in seconds)

    unsorted = play(towns.configure(net, trips(0, 350, 20, 30, 360)))
    assert unsorted["vehicles"] == unsorted["throughput"] == 5
    assert unsorted == play(towns.configure(net, trips(0, 20, 30, 350, 360)))


def test_extra_files_keep_the_scenarios_signal_plan_and_replacing_it_unawares_is_refused(net):
    plan = towns.program("city", ("GGgrrrGGgrrr", 9), ("yyyrrryyyrrr", 3), ("rrrGGgrrrGGg", 9), ("rrryyyrrryyy", 3))
    sumocfg = towns.configure(net, additional=plan)
    other = towns.write(net.with_name("van.add.xml"), "additional", '<vType id="van"/>')
    with contextlib.closing(make_environment(settings_of(sumocfg, "agent=plan", f"env.extra_files={other}"))) as env:
        env.reset(2)
        assert env.api.trafficlight.getProgram("C") == "city"
        assert "van" in env.api.vehicletype.getIDList()
    with pytest.raises(UserError, match=r"town\.add\.xml.*'city'.*env\.extra_files"):
        settings_of(sumocfg, f"env.additional_files={other}").env.layout()
    own = towns.write(other, "additional", plan.replace("city", "mine"))
    assert settings_of(sumocfg, f"env.additional_files={own}").env.layout().additional == (own,)


@pytest.mark.parametrize(
    "option",
    ["ignore-accidents", "intermodal-collision.action", "intermodal-collision.stoptime", "ignore-junction-blocker"],
)
def test_no_option_that_hides_a_collision_or_a_jam_reaches_sumo(net, option):
    sumocfg = towns.configure(net, options=f'<{option} value="1"/><tls.yellow.min-decel value="2"/>')
    options = settings_of(sumocfg).env.layout().options
    assert f"--{option}" not in options
    assert "--tls.yellow.min-decel" in options
