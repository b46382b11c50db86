import json

import pandas as pd
import pytest

from benchmarks.figures import LEARNER, SCENARIO, write_run
from tlcrl.analysis import gallery
from tlcrl.commands import figures


def no_picture(chart, stem):
    pass


class Sweep:
    """Made-up runs whose every number the test chooses."""

    def __init__(self, root):
        self.root = root
        self.figures = root / "figures"

    def add(self, values, seed=0, *, keys=None, agent=None, kind="eval", steps=100, studies=(), status=None, **record):
        """Returns `values`, one an episode of `steps` steps. Delay is minus a tenth of the return."""
        settings = SCENARIO | ({"agent.name": agent} if agent else LEARNER) | (keys or {})
        rows = [
            {"kind": kind, "episode": episode, "env_step": episode * steps, "updates": episode}
            | {"return": value, "length": steps, "delay": -value / 10, "traffic_seeds": [100 + episode]}
            for episode, value in enumerate(values, start=kind == "train")
        ]
        folder = write_run(self.root, settings, seed, rows, **record)
        folder.report(**(status or {}))
        for study in studies:
            folder.enrol(study)
        return folder

    def add_test(self, folder, delay, **changes):
        row = folder.rows()[-1] | {"kind": "test", "scenario": "grid", "overrides": [], "policy": None}
        row |= {"held_out_demand": True, "traffic_seeds": [2, 3, 4], "delay": delay}
        with folder.tests_file.open("a") as file:
            file.write(json.dumps(row | changes) + "\n")

    def draw(self, *arguments):
        assert figures.main([f"out={self.root}", *arguments]) == 0

    def draw_spec(self, text, *arguments):
        """Draw one saved spec, and give its numbers."""
        (self.root / "mine.yaml").write_text(text)
        self.draw(f"spec={self.root / 'mine.yaml'}", *arguments)
        return self.table("mine")

    def files(self, name, suffix="csv"):
        files = self.figures.glob(f"{name}-*.{suffix}")
        return sorted(file for file in files if file.stem.removeprefix(f"{name}-").startswith(("grid", "deep", "col")))

    def table(self, name):
        (file,) = self.files(name)
        return pd.read_csv(file)


@pytest.fixture
def drawn_sweep(tmp_path):
    return Sweep(tmp_path)


@pytest.fixture
def sweep(drawn_sweep, monkeypatch):
    """Skips the pictures, which take nearly all the time. They are drawn from the numbers that the CSV files hold."""
    monkeypatch.setattr(gallery, "draw", no_picture)
    return drawn_sweep
