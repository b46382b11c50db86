"""The published tables are those of the studies that docs/results.md says rerun them."""

import re
from pathlib import Path

import pandas as pd
import pytest

from tlcrl import cli
from tlcrl.analysis.spec import read_specs
from tlcrl.composition import Composer

DOCS = Path(__file__).parents[1] / "docs"
RESULTS = DOCS / "results"
PUBLISHED = [name.removeprefix("results_") for name in Composer().options("experiment") if name.startswith("results_")]


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_study_has_as_many_runs_and_as_long_as_its_tables(name, capsys):
    assert cli.main(["train", f"experiment=results_{name}", "--cfg", "job"]) == 0
    printed = capsys.readouterr().out
    jobs = int(re.search(r"of (\d+) combinations", printed)[1])
    budget = int(re.search(r"^(?:episodes|steps): (\d+)", printed, re.MULTILINE)[1])
    assert read_specs(RESULTS / f"{name}.yaml")[0].until == budget

    of_reuse = ["reuse-abstractions-scores-*", "reuse-transfer-*"]
    patterns = of_reuse if name == "reuse" else [f"exploration-scores-{name}.csv"]
    table = pd.concat(pd.read_csv(file) for pattern in patterns for file in RESULTS.glob(pattern))
    assert table.drop_duplicates("label")["seeds"].sum() == jobs
    assert table["trained_for"].max() == pytest.approx(budget, rel=0.01)  # the last whole episode


def test_the_page_links_every_figure_and_each_can_be_drawn_again(tmp_path):
    assert cli.main(["figures", f"csv={RESULTS}", f"into={tmp_path}"]) == 0
    linked = set(re.findall(r"\(results/([^)]+\.png)\)", (DOCS / "results.md").read_text()))
    assert linked == {file.name for file in tmp_path.glob("*.png")} == {file.name for file in RESULTS.glob("*.png")}
