import re

import pandas as pd
import pytest
from PIL import Image

from tlcrl.commands import figures
from tlcrl.errors import UserError

AWKWARD = r"=1+$\frac$ 50% a_b & {c}"


def two_learners(sweep):
    for seed in (0, 1):
        sweep.add([1 + 2 * seed, 5, 9], seed)
        sweep.add([2, 4, 8 + seed], seed, keys={"heads": 4, "agent.lr": 1e-3})
    sweep.add([0, 0, 0], agent="random")


def test_a_spec_sets_filter_labels_order_metric_axis_smoothing_and_band(sweep):
    two_learners(sweep)
    table = sweep.draw_spec("""
        where: {agent.lr: [5e-4, 1e-3]}
        group_by: heads
        labels: {4 heads: Ensemble}
        order: [Ensemble]
        colours: {Ensemble: red}
        metric: delay
        x: env_step
        smooth: 2
        band: sem
    """)
    assert list(table["label"].unique()) == ["Ensemble", "dqn"]
    assert table["colour"][0] == "#ff0000"
    plain = table.query("label == 'dqn'")
    assert list(plain["x"]) == [0, 100, 200]
    assert list(plain["mean"]) == pytest.approx([-0.2, -0.5, -0.7])
    assert list(plain["high"] - plain["mean"]) == pytest.approx([0.1, 0, 0])


def test_grouping_by_too_few_keys_never_pools_different_settings(sweep):
    two_learners(sweep)
    table = sweep.draw_spec("{group_by: agent, where: {learns: true}}")
    assert table.groupby("label")["seeds"].first().to_dict() == {"dqn": 2, "dqn, 4 heads": 2}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("smoth: 3", "smoth: no such key"),
        ("smooth: 0", "smooth=0"),
        ("width: wide", "width=wide"),
        ("y_limits: [3, 3]", "y_limits"),
        ("name: ../outside", "name=../outside"),
        ("where: {haeds: 4}", "Did you mean 'heads'"),
        ("where: {heads: 7}", "no run matches"),
        ("labels: {nobody: x}", "no line is labelled 'nobody'"),
        ("labels: {random: 'dqn, lr=5e-4'}", "same label"),
        ("rows: train", "have no curves"),
        ("{kind: scores, baseline: {heads: 7}}", "baseline"),
        ("smooth: 1\nsmooth: 2", "duplicate key"),
        ("smooth: [", "mine.yaml"),
        ("1: 2", "mine.yaml"),
        ("", "expected lines"),
        pytest.param("#" * 200_000, "at most", id="huge"),
    ],
)
def test_a_mistake_in_a_spec_is_named(sweep, text, complaint):
    two_learners(sweep)
    with pytest.raises(UserError, match=re.escape(complaint)):
        sweep.draw_spec(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_reads_the_same(sweep, encoding):
    two_learners(sweep)
    text = "title: Köln\nsmooth: 2\n"
    clean = sweep.draw_spec(text)
    (sweep.root / "mine.yaml").write_text(text, encoding=encoding, newline="\r\n")
    sweep.draw(f"spec={sweep.root / 'mine.yaml'}")
    pd.testing.assert_frame_equal(sweep.table("mine"), clean)


def test_colours_and_file_names_stay_when_runs_are_added(sweep):
    def colours():
        table = pd.read_csv(first).dropna(subset="colour")
        return dict(zip(table["mean"], table["colour"], strict=True))

    sweep.add([1, 1], keys={"agent.lr": 0.1})
    sweep.add([2, 2], keys={"agent.lr": 0.2})
    sweep.draw()
    (first,) = sweep.files("return")
    before = colours()
    sweep.add([3, 3], keys={"agent.lr": 0.01})
    sweep.add([4, 4], keys={"env.car_pr": 0.1})
    sweep.draw()
    assert before.items() < colours().items()
    assert len(set(colours().values())) == 3


def test_a_figure_has_its_width_no_type_3_fonts_and_can_be_drawn_again_from_its_csv(drawn_sweep, tmp_path_factory):
    two_learners(drawn_sweep)
    table = drawn_sweep.draw_spec(f"{{width: column, best_worst: true, labels: {{random: '{AWKWARD}'}}}}")
    assert f"'{AWKWARD}" in set(table["label"])  # not a formula to a spreadsheet
    (png,), (pdf,), (csv,) = (drawn_sweep.files("mine", suffix) for suffix in ("png", "pdf", "csv"))
    assert Image.open(png).width == 3.3 * 200
    assert b"/FontFile2" in pdf.read_bytes()
    assert b"/Type3" not in pdf.read_bytes()

    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / csv.name).write_text(csv.read_text() + ",,,\n", encoding="utf-8-sig", newline="\r\n")
    (elsewhere / "other.csv").write_text("a,b\n1,2\n")
    assert figures.main([f"csv={elsewhere}"]) == 0
    assert (elsewhere / png.name).read_bytes() == png.read_bytes()
    with pytest.raises(UserError, match=r"other\.csv.*lacks"):
        figures.main([f"csv={elsewhere / 'other.csv'}"])


def test_bars_of_tests_can_be_drawn_again_from_their_csv(drawn_sweep):
    for seed in (0, 1):
        drawn_sweep.add_test(drawn_sweep.add([1, 2], seed), delay=10 + seed)
    drawn_sweep.draw_spec("{kind: tests, metric: delay}")
    (png,) = drawn_sweep.files("mine", "png")
    before = png.read_bytes()
    png.unlink()
    figures.main([f"csv={png.with_suffix('.csv')}"])
    assert png.read_bytes() == before


def test_text_stays_text_in_latex(sweep):
    two_learners(sweep)
    sweep.draw_spec(f"{{kind: scores, labels: {{random: '{AWKWARD}'}}}}")
    text = sweep.files("mine", "tex")[0].read_text()
    assert r"=1+\$\textbackslash{}frac\$ 50\% a\_b \& \{c\} & 1 & " in text
    assert text.isascii()


def test_the_table_of_settings_gives_shared_values_once(sweep):
    two_learners(sweep)
    table = sweep.draw_spec("kind: hyperparameters").set_index("key")
    assert table.loc["env.car_pr", "value"] == "0.4"
    assert list(table.loc["agent.lr", "value"]) == ["0.0005", "0.001"]
    assert r"env.car\_pr" in sweep.files("mine", "tex")[0].read_text()
