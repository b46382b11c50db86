import functools
import http.server
import shlex
import shutil
import threading

import numpy as np
import pytest
from PIL import Image

from tests.scenarios import towns
from tlcrl.cli import main
from tlcrl.composition import compose
from tlcrl.inspection.streets import GREEN
from tlcrl.traffic.scenarios.files import InputFile


@pytest.fixture
def scenario(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder, and gives its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(["scenario", *arguments]), "".join(capsys.readouterr()))


def test_a_preset_is_described_and_drawn(scenario, tmp_path):
    code, text = scenario("env=woodhull_heavy")
    assert code == 0
    assert "1 of 5 signals controlled" in text and "1,200 trips, departing from 08:30:00 to 08:59:58" in text
    assert "Waring_Woodhull" in text and "yellow 6 s" in text and "green 1: GGggrrrrGGggrrrr" in text
    pixels = np.asarray(Image.open(tmp_path / "scenario.png").convert("RGB"))
    assert (pixels == list(bytes.fromhex(GREEN[1:]))).all(axis=-1).sum() > 100


def test_a_users_signal_is_labelled_with_its_id_as_plain_text(scenario, tmp_path):
    nodes = towns.node("C", 0, 0, "traffic_light", 'tl="$a_{b$"') + towns.node("n", 0, 99) + towns.node("s", 0, -99)
    net = towns.convert(tmp_path, nodes + towns.node("e", 99, 0), "".join(towns.street(arm, "C") for arm in "nse"))
    code, text = scenario(f"env.sumocfg={towns.configure(net)}", "picture=pictures/town.svg")
    assert code == 0 and "1  $a_{b$" in text and "6 flows" in text and "Evaluation repeats training trips" in text
    assert "$a_{b$: green 1" in (tmp_path / "pictures" / "town.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["env=chain"], "not a traffic scenario"),
        (["picture=map.doc"], "should end in .png"),
        (["osm=town.osm.pbf", "into=town"], "osmium cat"),
        (["osm=absent.osm", "into=town"], "No such file"),
        (["download=resco", "into=maps", "maps=cologne2"], "the maps are cologne1"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(scenario, tmp_path, arguments, complaint):
    code, text = scenario(*arguments)
    assert code == 2 and complaint in text and not list(tmp_path.iterdir())


def write_osm(path, signals):
    """Three streets by three, 200 m apart, with a signal in the middle if asked for."""
    light = '<tag k="highway" v="traffic_signals"/>' if signals else ""
    rows = [
        f'<node id="{x + 1}{y}" lat="{52 + y * 0.0018}" lon="{4 + x * 0.003}">{light * (x == y == 2)}</node>'
        for x in range(5)
        for y in range(5)
    ]
    for line in (1, 2, 3):
        for way, ids in enumerate(([f"{line + 1}{y}" for y in range(5)], [f"{x + 1}{line}" for x in range(5)])):
            nodes = "".join(f'<nd ref="{name}"/>' for name in ids)
            rows.append(f'<way id="{line}{way}">{nodes}<tag k="highway" v="primary"/><tag k="maxspeed" v="70"/></way>')
    return towns.write(path, "osm", "".join(rows))


def test_an_openstreetmap_file_becomes_a_scenario_that_its_own_advice_can_open(scenario, tmp_path):
    osm = write_osm(tmp_path / "Den Haag, Süd.osm", signals=True)
    code, text = scenario(f"osm={osm}", "into=my town", "vehicles=300")
    assert code == 0 and "OpenStreetMap contributors" in text
    keys = shlex.split(text.partition("tlcrl scenario")[2].splitlines()[0])
    assert "1 of 1 signals controlled" in scenario(*keys, "picture=none")[1]
    built = compose("env=sumo", "agent=random", *keys).env
    assert built.holds_out_demand()
    for evaluation in (False, True):
        assert InputFile(*built.routes(0, evaluation, tmp_path), "").demand == {"trip": 300}

    before = {path: path.read_bytes() for path in (tmp_path / "my town").iterdir()}
    assert "would be overwritten" in scenario(f"osm={osm}", "into=my town")[1]
    assert before == {path: path.read_bytes() for path in (tmp_path / "my town").iterdir()}


def test_a_map_without_signals_is_refused_unless_they_may_be_guessed(scenario, tmp_path):
    osm = write_osm(tmp_path / "village.osm", signals=False)
    code, text = scenario(f"osm={osm}", "into=village")
    assert code == 2 and "guess_signals=true" in text and not (tmp_path / "village").exists()
    assert scenario(f"osm={osm}", "into=village", "guess_signals=true")[0] == 0
    assert "9 of 9 signals" in scenario("env.sumocfg=village/village.sumocfg", "picture=none")[1]


@pytest.fixture
def mirror(scenarios, tmp_path_factory, monkeypatch):
    """A loopback server with a copy of the real networks: its address and its folder."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = shutil.copytree(scenarios, tmp_path_factory.mktemp("served") / "maps", copy_function=shutil.copyfile)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"mirror=http://127.0.0.1:{server.server_port}", folder
        server.shutdown()


def test_the_resco_maps_are_downloaded_whole_with_their_licences(scenario, mirror, tmp_path):
    address, served = mirror
    code, text = scenario("download=resco", "into=maps", address)
    files = list((tmp_path / "maps").glob("*/*"))
    assert code == 0 and len(files) == 15
    assert all(file.read_bytes() == (served / file.parent.name / file.name).read_bytes() for file in files)
    assert "CC BY-NC-SA 3.0" in text and "GPL-3.0" in (tmp_path / "maps" / "RESCO-NOTICE.txt").read_text()
    assert "GET" not in scenario("download=resco", "into=maps", address)[1]  # the server logs each request


def test_a_changed_download_is_not_saved_and_a_changed_copy_is_not_replaced(scenario, mirror, tmp_path):
    address, served = mirror
    arguments = ("download=resco", "into=maps", "maps=cologne1", address)
    (served / "cologne1" / "cologne1.rou.xml").write_text("<routes/>")
    code, text = scenario(*arguments)
    assert code == 2 and "wrong checksum" in text
    (kept,) = (tmp_path / "maps" / "cologne1").iterdir()
    assert kept.name == "cologne1.net.xml"

    assert "404" in scenario(*arguments[:-1], f"{address}/elsewhere")[1]
    kept.write_text("my edit")
    assert "differs from RESCO's file" in scenario(*arguments)[1] and kept.read_text() == "my edit"
