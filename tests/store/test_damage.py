"""Each file of a run folder is emptied, cut or removed, and each command is run on the result."""

import random
import shutil
from pathlib import Path
from statistics import fmean

import pandas as pd
import pytest

from tests.analysis.conftest import no_picture
from tests.launch.commands import tensors_in
from tlcrl import cli
from tlcrl.analysis import gallery
from tlcrl.store import archive
from tlcrl.store.folder import find_runs

pytestmark = pytest.mark.xdist_group("damage")  # so that one worker makes the runs, and not each

TOWN = Path(__file__).with_name("format1") / "town"
KEYS = (
    "env.sumocfg=town/town.sumocfg", "env.end=40", "abstraction=queue_phase", "network.hidden=[8]", "study=mine",
    "agent.learning_starts=4", "agent.batch_size=4", "eval.every=2", "eval.episodes=1", "wandb.mode=disabled",
)  # fmt: skip
# The runs have a source and a larger budget behind them, so that they have every kind of file.
TARGETS = (*KEYS, "source=source/policy.pt")
FILES = (
    "config.yaml", "run.json", "status.json", "launch.json", "inputs.json", "metrics.jsonl", "tests.jsonl",
    "tests.count", "checkpoint.pt", "checkpoint.previous.pt", "policy.pt", "policies/8.pt", "source.pt", "studies/mine",
)  # fmt: skip
RESULTS = ("metrics.jsonl", "tests.jsonl", "policy.pt", "policies/8.pt", "source.pt")
SPECS = "- {name: scores, kind: scores, where: {study: mine}}\n- {name: tested, kind: tests}\n"


class Folder:
    """A folder of two runs, the commands on it, and each command's answer about each run."""

    def __init__(self, tlcrl):
        self.tlcrl, self.text = tlcrl, ""
        self.bystander, self.victim = sorted(find_runs(Path("runs")), key=lambda run: "lr0.01" in run.path.name)

    def run(self, *arguments):
        done = self.tlcrl(*arguments)
        self.text = done.text
        return done.code

    def status(self):
        self.run("status")
        lines = self.text.splitlines()
        return [
            next(line for line in lines if run.path.name in line).split()[1] for run in (self.victim, self.bystander)
        ]

    def cancel(self):
        return [self.run("cancel")] * 2

    def figures(self):
        self.run("figures", "spec=specs.yaml", "into=drawn")
        tables = [self._table("scores-town", "final"), self._table("tested-table-town", "return")]
        return [[value in table for table in tables for value in values] for values in self._values()]

    def rank(self):
        self.run("rank", "into=drawn")
        ranked = self._table("rank-return-town", "return")
        return [values[0] in ranked for values in self._values()]

    def evaluate(self):
        self.run("evaluate", "out=runs", "seeds=2")
        rows = [line.split() for line in self.text.splitlines()]
        return [[row[2] for row in rows if row[:2] == [run.path.name, "town"]] for run in (self.victim, self.bystander)]

    def replay(self):
        return [self.run("replay", f"run={self.victim.path}", "start=0", "seconds=1", "pixels=160"), None]

    def clean(self):
        self.run("clean")
        return [run.checkpoint_files[0].exists() for run in (self.victim, self.bystander)]

    def train(self, episodes=3):
        self.run("train", "-m", *TARGETS, "agent.lr=0.01,0.0005", f"episodes={episodes}")
        return [self.contents(run, ("metrics.jsonl",)) for run in (self.victim, self.bystander)]

    def extend(self):
        return self.train(episodes=4)

    def contents(self, run, names):
        """A policy counts by its weights, since it also notes the folder in which it was saved."""
        files = filter(Path.exists, (run.path / name for name in names))
        return {
            file.name: repr(tensors_in(archive.load(file))) if file.suffix == ".pt" else file.read_text()
            for file in files
        }

    def _table(self, name, column):
        file = Path("drawn", f"{name}.csv")
        values = (
            pd.read_csv(file)[column].map(lambda value: pytest.approx(value, abs=0.01)).tolist()
            if file.exists()
            else []
        )
        file.unlink(missing_ok=True)
        return values

    def _values(self):
        return [pd.read_pickle("values.pickle")[place] for place in (0, 1)]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("original")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        shutil.copytree(TOWN, "town")
        Path("specs.yaml").write_text(SPECS)
        assert cli.main(["train", *KEYS, "episodes=1", "out=teacher"]) == 0
        find_runs(Path("teacher"))[0].path.rename("source")
        for episodes in (1, 3):
            assert cli.main(["train", "-m", *TARGETS, "agent.lr=0.01,0.0005", f"episodes={episodes}"]) == 0
        for seed in (3, 2):
            assert cli.main(["evaluate", "out=runs", f"seeds={seed}"]) == 0
        folder = Folder(None)
        values = [
            [
                round(fmean(row["return"] for row in run.rows()[1:] if row["kind"] == "eval"), 3),
                *(round(row["return"], 3) for row in run.tests()),
            ]
            for run in (folder.victim, folder.bystander)
        ]
        pd.to_pickle(values, "values.pickle")
        found = {
            file.relative_to(folder.victim.path).as_posix() for file in folder.victim.path.rglob("*") if file.is_file()
        }
        assert found - {"lock", "tests.lock", "log.txt"} == set(FILES)
    return root


@pytest.fixture
def fresh(original, tlcrl, tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "draw", no_picture)
    copies = iter(range(100))

    def copy():
        monkeypatch.chdir(shutil.copytree(original, tmp_path / str(next(copies))))
        return Folder(tlcrl)

    return copy


READERS = ("status", "cancel", "figures", "rank", "replay", "evaluate")
_right = {}


def right_answer(command, fresh):
    if command not in _right:
        _right[command] = getattr(fresh(), command)()
    return _right[command]


def test_the_answers_that_count_as_right_are_those_of_sound_runs(fresh):
    answers = {command: right_answer(command, fresh) for command in (*READERS, "clean", "train", "extend")}
    assert answers["status"] == ["done", "done"]
    assert answers["rank"] == [True, True]
    assert all(sum(found) >= 3 for found in answers["figures"])
    assert answers["evaluate"][0] != answers["evaluate"][1] != []
    assert (answers["replay"][0], answers["clean"]) == (0, [False, False])
    assert answers["train"] != answers["extend"]


# Each file meets one harm in the usual run, and all three in the thorough one.
CASES = [
    pytest.param(name, harm, marks=[pytest.mark.thorough] if place % 2 or place % 3 != turn else [])
    for place, name in enumerate(FILES)
    for turn, harm in enumerate(("missing", "empty", "cut"))
]


@pytest.mark.parametrize(("name", "harm"), CASES)
def test_a_command_gives_the_right_answer_or_names_the_file_and_loses_nothing_more(fresh, name, harm):
    rng = random.Random(f"{name} {harm}")
    right = {command: right_answer(command, fresh) for command in (*READERS, "clean", "train", "extend")}
    folder = fresh()
    content = (file := folder.victim.path / name).read_bytes()
    line_ends = [place + 1 for place, byte in enumerate(content[:-1]) if byte == ord("\n")]
    end = rng.choice(line_ends) if line_ends and rng.random() < 0.5 else rng.randrange(max(len(content) - 1, 1))
    file.unlink() if harm == "missing" else file.write_bytes(content[: end * (harm == "cut")])
    others = [other for other in RESULTS if other != name]

    # `evaluate` comes last of the readers, as it writes tests.jsonl anew.
    commands = [*rng.sample(READERS[:-1], len(READERS) - 1), "evaluate", *rng.choice([("clean", "train"), ("extend",)])]
    for command in commands:
        before = folder.contents(folder.victim, others)
        victim, bystander = getattr(folder, command)()
        assert victim == right[command][0] or Path(name).name in folder.text, f"{command}: {folder.text}"
        assert bystander == right[command][1], f"{command}: {folder.text}"
        after = folder.contents(folder.victim, others)
        for other, was in before.items() if command != "extend" else ():
            assert after[other][: len(was)] == was, f"{command} changed {other}"
    if name in ("metrics.jsonl", "policy.pt", "status.json", "config.yaml", "source.pt"):  # these can be mended
        assert victim == right[commands[-1]][0]
        assert folder.status() == ["done", "done"]
        assert commands[-1] == "extend" or folder.evaluate() == right["evaluate"]
