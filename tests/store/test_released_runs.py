"""Runs that the first release stored open whole, under their old names."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tlcrl.analysis import load_runs
from tlcrl.composition import compose
from tlcrl.config import names
from tlcrl.config.first_names import FIRST_NAMES
from tlcrl.runs.policy import Policy
from tlcrl.store import archive
from tlcrl.store.folder import RunFolder, find_runs
from tlcrl.traffic.simulator import import_libsumo

RECORDED = Path(__file__).with_name("format1")
FACTS = json.loads((RECORDED / "facts.json").read_text())
FINISHED = [kind for kind in FACTS if kind != "stopped"]
POLICIES = [kind for kind in FINISHED if kind != "baseline"]
OWN = ("--config-dir", "own")
# The town's signals are timed from their plans, as today's release reads them, so its traffic may differ.
SAME_TRAFFIC = [kind for kind in FACTS if kind != "movement"]


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RECORDED, tmp_path / "copy"))
    monkeypatch.syspath_prepend("own")
    yield
    sys.modules.pop("own_network", None)


def folder(kind):
    return RunFolder(Path("runs", FACTS[kind]["name"]))


def contents():
    return {file: file.read_bytes() for file in Path("runs").rglob("*") if file.is_file() and file.name != "lock"}


def test_they_are_listed_and_plotted_without_being_changed(tlcrl):
    before = contents()
    listed = tlcrl("status").text
    assert "8 runs: 7 done, 1 stopped" in listed
    assert all(facts["name"] in listed for facts in FACTS.values())
    drawn = tlcrl("figures", "into=drawn")
    assert drawn.code == 0
    assert "damaged" not in drawn.text
    assert contents() == before
    table = load_runs("runs")
    assert table.groupby("run").size().to_dict() == {
        facts["name"]: len(folder(kind).rows()) + (kind == "tested") for kind, facts in FACTS.items()
    }
    assert list(Path("drawn").glob("delay-tests*.png"))


@pytest.mark.parametrize("kind", FINISHED)
def test_a_finished_one_is_skipped_and_never_trained_again_unasked(tlcrl, kind):
    command, before = ("train", *OWN, *FACTS[kind]["overrides"], "episodes=3"), contents()
    assert "The training code has changed" in tlcrl(*command).text
    assert contents() == before
    assert f"skipped as finished: {FACTS[kind]['name']}" in tlcrl(*command, "on_change=accept").text
    assert all(contents()[file] == content for file, content in before.items() if file.suffix in (".pt", ".jsonl"))


@pytest.mark.parametrize("kind", FINISHED)
def test_a_policy_plays_as_it_did(tlcrl, kind):
    done = tlcrl("evaluate", *OWN, f"run={folder(kind).path}", "seeds=2")
    assert done.code == 0, done.text
    played, then = folder(kind).tests()[-1], FACTS[kind]["test"]
    assert len(folder(kind).tests()) == 1 + (kind == "tested")
    if kind in SAME_TRAFFIC:
        assert {name: played[name] for name in ("return", "delay")} == pytest.approx(
            {name: then[name] for name in ("return", "delay")}
        )
    assert played["vehicles"] == then["vehicles"]


@pytest.mark.parametrize("kind", FACTS)
def test_a_run_goes_on_as_it_would_have(tlcrl, kind):
    done = tlcrl("train", *OWN, *FACTS[kind]["overrides"], "episodes=4", "on_change=accept")
    assert done.code == 0, done.text
    assert len(find_runs(Path("runs"))) == len(FACTS)
    rows, then = folder(kind).rows(), FACTS[kind]["continued"]
    counters = ("kind", "episode", "env_step", "updates", "traffic_seeds")
    assert [[row[key] for key in counters] for row in rows] == [[row[key] for key in counters] for row in then]
    # These depend on the weights, the optimiser's moments, the replay and the random streams.
    if kind in SAME_TRAFFIC and kind != "tested":  # whose noise comes from torch's stream
        for row, old in zip(rows, then, strict=True):
            for name in old.keys() & {"return", "loss", "q_mean"}:
                assert row[name] == pytest.approx(old[name], rel=1e-3)


def test_a_command_means_todays_defaults_unless_the_first_release_began_its_run(tlcrl):
    def hold_of_the_new_run(*keys):
        before = {run.path for run in find_runs(Path("runs"))}
        assert tlcrl("train", *FACTS["dqn"]["overrides"], "episodes=0", "eval.every=0", *keys).code == 0
        (run,) = [run for run in find_runs(Path("runs")) if run.path not in before]
        return run.config()["agent"]["decide_every"]

    as_then = "agent.decide_every=null", "agent.lr_steps=16000", "agent.reward_scale=0.05", "network.dueling=false"
    as_then += ("agent.own_reward=false",)
    assert hold_of_the_new_run("seed=7", *as_then) is None
    assert hold_of_the_new_run("seed=7") == 4
    assert hold_of_the_new_run("eval.every=2", "on_change=restart") == 4


@pytest.mark.parametrize("kind", POLICIES)
def test_a_policy_serves_as_a_source(tlcrl, kind):
    keys = [word for word in FACTS[kind]["overrides"] if not word.startswith(("source=", "prior=", "network=tanh"))]
    done = tlcrl("train", *OWN, *keys, f"source={folder(kind).path}", "episodes=1", "out=targets")
    assert done.code == 0, done.text
    (target,) = find_runs(Path("targets"))
    assert target.record()["source"]["name"] == FACTS[kind]["name"]
    untrained = target.rows()[0]
    tlcrl("evaluate", *OWN, f"run={folder(kind).path}", f"seeds={untrained['traffic_seeds'][0]}")
    if kind != "bdqn":  # which acts by its heads' vote, and is reused as their mean
        assert untrained["return"] == pytest.approx(folder(kind).tests()[-1]["return"])


@pytest.mark.parametrize("kind", POLICIES)
def test_a_policy_drives_a_simulation_of_the_users_own(kind, tmp_path):
    scenario, api = compose(*FACTS[kind]["overrides"], config_dir="own").env, import_libsumo()
    routes = ",".join(map(str, scenario.routes(2, True, tmp_path)))
    api.start(["sumo", "-n", str(scenario.layout().net), "-r", routes, "--no-warnings"])
    try:
        signals = Policy.load(folder(kind).path).attach(api)
        for _ in range(60):
            api.simulationStep()
            signals.step()
        assert {api.trafficlight.getProgram(signal) for signal in api.trafficlight.getIDList()} == {"online"}
    finally:
        api.close()


def test_a_scenario_that_moved_together_with_the_runs_is_found(tlcrl, tmp_path, monkeypatch):
    run = folder("movement").path.resolve()
    monkeypatch.chdir(tmp_path)
    done = tlcrl("evaluate", f"run={run}", "seeds=2")
    assert done.code == 0, done.text
    assert "the trips that training used" in done.text


def test_every_built_in_part_has_a_stable_name_and_none_is_lost():
    files = Path(names.find("tlcrl.conf").__file__).parent.glob("*/*.yaml")
    targets = {target for file in files for target in re.findall(r"_target_: (tlcrl\S+)", file.read_text())}
    assert targets <= set(names.PLACES.values())
    assert FIRST_NAMES.keys() <= names.PLACES.keys()
    assert all(callable(names.find(name)) for name in names.PLACES)


def test_a_new_run_stores_no_module_path_of_ours(tlcrl):
    assert tlcrl("train", *FACTS["target"]["overrides"], "episodes=1", "out=new").code == 0
    (run,) = find_runs(Path("new"))
    assert run.path.name == FACTS["target"]["name"]
    stored = run.config_file.read_text() + run.record_file.read_text() + repr(archive.load(run.policy_file()))
    assert "builtin:agent.dqn" in stored
    assert not re.search(r"tlcrl\.\w+\.", stored)


def test_a_later_format_is_refused_by_name(tlcrl):
    file = folder("dqn").record_file
    file.write_text(file.read_text().replace('"format": 1', '"format": 99'))
    assert f"{file} has format 99" in tlcrl("evaluate", f"run={file.parent}").text
