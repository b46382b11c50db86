"""A stored policy or checkpoint is used only with the features and stages that it was trained on."""

import importlib
import sys

import pytest

from tests.runs.jobs import LEARNER, QUICK, train
from tlcrl.errors import UserError
from tlcrl.interface import MOVEMENT_COLUMNS
from tlcrl.runs import job
from tlcrl.runs.evaluation import evaluate
from tlcrl.traffic.movement import Movements
from tlcrl.traffic.tools import run_tool

ABSTRACTION = """
SCALE = 10

def counts(snapshot):
    return snapshot.roads.per_movement(snapshot["movement"]) / SCALE

class Counts:
    needs = ("movement",)

    def __init__(self, frames):
        self.frames = frames

    def observe(self, snapshot):
        return counts(snapshot)
"""


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            (*MOVEMENT_COLUMNS[:-1], "spillback"),
            "abstraction=movement no longer gives red_ahead and now gives spillback",
        ),
        (MOVEMENT_COLUMNS[::-1], "in another order"),
    ],
)
def test_other_movement_columns_are_refused_by_name(tmp_path, monkeypatch, columns, message):
    keys = (*QUICK, "agent=movement_dqn", "eval.every=0")
    run = train(tmp_path, *keys, "episodes=1")
    monkeypatch.setattr(Movements, "features", columns)
    with pytest.raises(UserError, match=message):
        evaluate(run.path, [2])
    with pytest.raises(UserError, match=f"cannot be reused: .*{message}"):
        train(tmp_path, *keys, f"source={run.path}")
    with pytest.raises(UserError, match=f"cannot be continued, .*{message}"):
        train(tmp_path, *keys, "episodes=2")


def test_an_edited_abstraction_is_refused_unless_the_edit_cannot_concern_it(tmp_path, monkeypatch):
    def write(code):
        (tmp_path / "counting.py").write_text(code)
        sys.modules.pop("counting", None)
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    write(ABSTRACTION)
    keys = (*QUICK, *LEARNER, "abstraction._target_=counting.Counts")
    run = train(tmp_path / "runs", *keys, "episodes=1")
    played = evaluate(run.path, [2])["return"]
    write(ABSTRACTION.replace("class Counts:", 'OTHER = 1\n\nclass Counts:  # a comment\n    """A docstring."""'))
    assert evaluate(run.path, [2])["return"] == played
    write(ABSTRACTION.replace("SCALE = 10", "SCALE = 200"))
    with pytest.raises(UserError, match="no longer gives Counts with the code"):
        evaluate(run.path, [2])
    train(tmp_path / "runs", *keys, "episodes=2", "on_change=accept")
    assert evaluate(run.path, [2])["episode"] == 2


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two signals, and a file with a program that gives one of them its stages in the other order."""
    folder = tmp_path_factory.mktemp("twins")
    shape = ("--grid.x-number", 2, "--grid.y-number", 1, "--grid.attach-length", 100, "--no-turnarounds")
    run_tool("netgenerate", "--grid", *shape, "--tls.set", "A0,B0", "-o", folder / "a.net.xml")
    (folder / "a.rou.xml").write_text(
        '<routes><flow id="f" from="left0A0" to="B0right0" end="60" period="5"/></routes>'
    )
    phases = zip(("rrrGGgrrrGGg", "rrryyyrrryyy", "GGgrrrGGgrrr", "yyyrrryyyrrr"), (30, 3, 30, 3), strict=True)
    program = "".join(f'<phase state="{state}" duration="{seconds}"/>' for state, seconds in phases)
    (folder / "b.add.xml").write_text(
        f'<additional><tlLogic id="B0" type="static" programID="b">{program}</tlLogic></additional>'
    )
    files = f"env.net_file={folder}/a.net.xml", f"env.route_files={folder}/a.rou.xml"
    return ("env=sumo", *files, "env.end=60", "episodes=1", "eval.every=0"), f"env.additional_files={folder}/b.add.xml"


def test_changed_stages_are_named_and_only_a_movement_policy_plays_on(tmp_path, twins, caplog):
    scenario, other_program = twins
    told = "signal B0 had GGgrrrGGgrrr/rrrGGgrrrGGg, and now has rrrGGgrrrGGg/GGgrrrGGgrrr"
    with pytest.raises(UserError, match=told) as refusal:
        evaluate(train(tmp_path, *scenario, *LEARNER).path, [2], overrides=[other_program])
    assert "A0" not in str(refusal.value)

    run = train(tmp_path, *scenario, "agent=movement_dqn")
    evaluate(run.path, [2])
    assert "other stages" not in caplog.text
    assert evaluate(run.path, [2], overrides=[other_program])["vehicles"] == 12
    assert told in caplog.text


def test_a_checkpoint_from_before_the_stages_were_read_differently_is_refused(tmp_path, twins, monkeypatch):
    run, make = train(tmp_path, *twins[0], *LEARNER, stop_after=5), job.make_environment

    def with_other_stages(*arguments, **options):
        env = make(*arguments, **options)
        env.actions = [env.actions[0][::-1], env.actions[1]]
        return env

    monkeypatch.setattr(job, "make_environment", with_other_stages)
    with pytest.raises(UserError, match=f"{run.path.name} cannot be continued, .*signal A0 had .*restart=true"):
        train(tmp_path, *twins[0], *LEARNER)
