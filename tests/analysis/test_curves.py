import shutil
import subprocess
import sys

import numpy as np
import pytest

from tlcrl.analysis import drawing, load_runs
from tlcrl.analysis.chart import read_chart
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs import evaluation as testing
from tlcrl.runs import job
from tlcrl.runs.identity import folder_of, identify

T_975_WITH_2_DEGREES = 4.302653  # from a table of Student's distribution


def test_each_run_is_smoothed_before_the_mean_and_its_band_are_taken(sweep):
    # The moving averages end at 3, 4 and 8: mean 5, standard deviation √7.
    for seed, values in enumerate([[90, 1, 2, 3, 4, 5], [0, 20, 0, 0, 0, 0], [0, 0, 0, 0, 0, 40]]):
        sweep.add(values, seed)
    sweep.draw()
    smooth, raw = sweep.table("return"), sweep.table("return-raw")
    assert list(smooth["x"]) == [0, 1, 2, 3, 4, 5]
    assert list(smooth["mean"].iloc[[0, 1, 5]]) == pytest.approx([30, 7, 5])
    margin = T_975_WITH_2_DEGREES * (7 / 3) ** 0.5
    assert list(smooth[["low", "high"]].iloc[-1]) == pytest.approx([5 - margin, 5 + margin], rel=1e-6)
    assert raw["mean"].iloc[-1] == 15
    assert sweep.table("delay")["mean"].iloc[-1] == pytest.approx(-0.5)


def test_one_seed_has_no_band_and_says_so(sweep, capsys):
    sweep.add([1, 2, 3])
    table = sweep.draw_spec("smooth: 1")
    assert table["low"].isna().all()
    assert "One seed" in table["caption"][0]
    assert "One seed" in capsys.readouterr().err


@pytest.mark.parametrize(("state", "word"), [("running", "unfinished"), ("failed", "failed")])
def test_a_lagging_run_does_not_bend_the_mean(sweep, state, word):
    sweep.add([1, 1, 1, 1], 0)
    sweep.add([3, 3, 3, 3], 1)
    sweep.add([-900, -900], 2, status={"state": state, "episodes": 3})
    table = sweep.draw_spec("smooth: 1")
    assert list(table["mean"]) == [2, 2, 2, 2]
    assert f"1 {word} run left out" in table["caption"][0]


def test_a_sweep_in_progress_is_drawn_as_far_as_its_runs_have_all_come(sweep):
    for seed, values in enumerate([[1] * 9, [3] * 7, [-900]]):
        sweep.add(values, seed, status={"state": "running", "episodes": 100})
    table = sweep.draw_spec("smooth: 1")
    assert list(table["mean"]) == [2] * 7
    assert "unfinished, so cut at episode 6" in table["caption"][0]


def test_different_budgets_are_cut_to_the_shortest_in_curves_and_scores(sweep):
    sweep.add([1, 1, 1], 0)
    sweep.add([3, 3, 3, 900, 900], 1)
    sweep.draw()
    assert list(sweep.table("return")["mean"]) == [2, 2, 2]
    assert sweep.table("return-scores")["final"].item() == 2
    assert "budgets differ" in sweep.table("return")["caption"][0]


def test_a_budget_in_steps_is_averaged_at_equal_steps(sweep):
    # Both returns equal the step, although the seeds' episodes differ in length.
    sweep.add([0, 300, 600], 0, steps=300, status={"episodes": None, "steps": 600})
    sweep.add([0, 200, 400, 600], 1, steps=200, status={"episodes": None, "steps": 600})
    table = sweep.draw_spec("smooth: 1")
    assert table["x_label"][0] == "Environment steps"
    assert list(table["x"]) == list(table["mean"]) == list(table["high"]) == [0, 200, 400, 600]


def test_a_copy_of_a_run_counts_once_and_the_furthest_is_used(sweep):
    sweep.add([0, 0, 0], 0)
    folder = sweep.add([6, 6, 6], 1)
    early = sweep.root / "a-backup" / folder.path.name
    shutil.copytree(folder.path, early)
    (early / "metrics.jsonl").write_text(folder.metrics_file.read_text().splitlines(keepends=True)[0])
    table = sweep.draw_spec("smooth: 1")
    assert list(table["mean"]) == [3, 3, 3]
    assert set(table["seeds"]) == {2}


def test_runs_of_different_code_are_averaged_only_on_request_and_never_in_silence(sweep):
    sweep.add([0, 0], 0)
    sweep.add([6, 6], 1, code={"tlcrl/runs/loop.py": "1"})
    apart = sweep.draw_spec("smooth: 1")
    assert apart["label"].nunique() == 2
    together = sweep.draw_spec("smooth: 1", "on_change=accept")
    assert list(together["mean"]) == [3, 3]
    for table in (apart, together):
        assert "training code differs between runs: tlcrl/runs/loop.py" in table["caption"][0]


def test_an_accepted_change_of_code_is_mentioned(sweep):
    sweep.add([0, 0], 0)
    sweep.add([6, 6], 1, accepted_changes=[{"env_step": 100}])
    table = sweep.draw_spec("smooth: 1")
    assert list(table["mean"]) == [3, 3]
    assert "accepted in 1 of the runs" in table["caption"][0]


def test_scenarios_never_share_an_axis_and_rewards_share_only_traffic_measures(sweep):
    sweep.add([1, 2])
    sweep.add([1, 2], keys={"reward.name": "wait"})
    sweep.add([1, 2], keys={"env.car_pr": 0.8})
    sweep.draw()
    assert len(sweep.files("return")) == 3
    delays = [file.read_text() for file in sweep.files("delay")]
    assert sorted("wait reward" in text and "van_der_pol reward" in text for text in delays) == [False, True]
    assert sorted("grid (car_pr=0.8)" in text for text in delays) == [False, True]


@pytest.mark.parametrize("metric", ["return", "delay"])
def test_the_best_and_worst_panel_picks_among_learners(sweep, metric):
    for seed in (0, 1):
        for heads, value in ((1, -50), (4, -20), (10, -70)):
            sweep.add([value - seed] * 3, seed, keys={"heads": heads})
        sweep.add([-900] * 3, seed, agent="random")
        sweep.add([-1] * 3, seed, agent="constant")
    table = sweep.draw_spec(f"{{best_worst: true, metric: {metric}}}")
    left, right = (rows for _, rows in table.groupby("panel"))
    assert left["label"].nunique() == 5
    assert list(right["label"].unique()) == ["dqn, 4 heads", "dqn, 10 heads"]
    assert left["low"].isna().all()
    assert right["low"].notna().all()


def test_runs_without_evaluations_get_training_curves(sweep):
    sweep.add([1, 2, 3], kind="train", keys={"eval.every": 0})
    sweep.draw()
    assert list(sweep.table("return")["mean"]) == [1, 1.5, 2]
    assert sweep.table("delay")["caption"][0].startswith("Training episodes")


def test_a_crowded_figure_keeps_the_best_and_the_worst_and_the_table_keeps_all(sweep):
    for heads in range(1, 16):
        sweep.add([heads, heads], keys={"heads": heads})
    sweep.draw()
    assert set(sweep.table("return")["mean"]) == {1, *range(7, 16)}
    assert len(sweep.table("return-scores")) == 15


def test_a_baseline_evaluated_once_is_drawn_as_a_level(sweep):
    sweep.add([1, 2, 3])
    sweep.add([7], agent="plan")
    level = sweep.draw_spec("smooth: 1").query("label == 'plan'")
    assert level[["x", "mean"]].to_numpy().tolist() == [[0, 7], [2, 7]]


def test_any_logged_column_can_be_drawn_and_a_misspelt_one_is_named(sweep):
    sweep.add([1, 2], steps=70)
    sweep.draw("metric=length")
    assert list(sweep.table("length")["mean"]) == [70, 70]
    with pytest.raises(UserError, match=r"'lenght'\. Did you mean 'length'"):
        sweep.draw("metric=lenght")


def test_without_runs_the_message_says_what_to_run(sweep):
    with pytest.raises(UserError, match="make run"):
        sweep.draw()
    assert not sweep.figures.exists()


def test_a_damaged_run_is_named_and_a_half_written_line_is_ignored(sweep, caplog):
    with sweep.add([1, 1], 0).metrics_file.open("a") as file:
        file.write('{"kind": "eval", "epis')
    damaged = sweep.add([5, 5], 1)
    damaged.metrics_file.write_text("nonsense\n")
    assert list(sweep.draw_spec("smooth: 1")["mean"]) == [1, 1]
    assert damaged.path.name in caplog.text


def test_load_runs_gives_the_rows_behind_the_figures(sweep):
    for seed in (0, 1):
        sweep.add([seed, 4], seed, keys={"heads": 4})
        folder = sweep.add([9, 9], seed, agent="random")
    sweep.add_test(folder, delay=12)
    frame = load_runs(str(sweep.root))
    means = frame.query("kind == 'eval'").groupby(["label", "episode"])["return"].mean()
    drawn = sweep.draw_spec("smooth: 1").set_index(["label", "x"])["mean"]
    assert means.to_dict() == drawn.to_dict()
    assert np.isnan(frame.query("label == 'random'")["heads"]).all()
    assert frame.query("kind == 'test'")[["seed", "delay"]].to_numpy().tolist() == [[1, 12]]


def test_the_package_is_light_and_its_commands_need_neither_torch_nor_sumo():
    script = (
        "import sys, tlcrl.analysis; assert 'pandas' not in sys.modules; import tlcrl.commands.rank;"
        "assert not {'torch', 'libsumo', 'traci', 'sumolib', 'wandb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_evaluations_on_the_training_demand_are_marked_and_training_curves_are_not(sweep):
    sweep.add([1, 2], held_out_demand=False)
    sweep.add([1, 2], kind="train", keys={"heads": 4}, held_out_demand=False)
    sweep.draw()
    assert "training demand" in sweep.table("return")["caption"][0]
    assert "training demand" in sweep.files("return-scores", "tex")[0].read_text()
    assert "training demand" not in sweep.table("return-training")["caption"][0]


def test_folders_that_training_wrote_give_their_own_numbers(sweep):
    finals = []
    for seed in (0, 1):
        overrides = f"agent=random seed={seed} episodes=1 eval.episodes=1 env.car_tm=10 wandb.mode=disabled".split()
        settings = compose(*overrides, f"out={sweep.root}")
        job.run(settings)
        folder = folder_of(settings, identify(settings))
        finals.append((folder.rows()[-1]["delay"], testing.evaluate(folder.path, [2])["delay"]))
    sweep.draw()
    evaluated, tested = np.mean(finals, axis=0)
    assert sweep.table("delay-scores")["final"].item() == pytest.approx(evaluated)
    assert sweep.table("delay-tests-table")["delay"].item() == pytest.approx(tested)
    assert load_runs(sweep.root)["kind"].value_counts().to_dict() == {"eval": 4, "train": 2, "test": 2}


def test_a_smoothed_curve_leaves_out_the_untrained_policy_and_shows_its_raw_points_and_last_value(sweep):
    sweep.add([-472, -140, -132, -128, -132])
    sweep.draw()
    table = sweep.table("delay")
    assert list(table["raw"]) == [47.2, 14, 13.2, 12.8, 13.2]
    assert table["mean"].iloc[-1] == pytest.approx(13.3)
    figure = drawing.compose(read_chart(sweep.files("delay")[0]))
    assert [text.get_text() for text in figure.legends[0].texts] == ["dqn: 13.2"]
    assert list(table["raw"]) in [list(line.get_ydata()) for line in figure.axes[0].lines]


def test_files_have_readable_names_and_an_index_in_which_text_stays_text(sweep):
    sweep.add([1, 2], keys={"agent.name": "<script>"})
    sweep.draw()
    assert {file.stem for file in sweep.figures.glob("*.csv")} == {
        f"{name}-grid" for name in ("return", "return-raw", "return-scores", "delay", "delay-scores", "hyperparameters")
    }
    page = (sweep.figures / "index.html").read_text()
    assert 'href="return-scores-grid.csv"' in page
    assert "<td>&lt;script&gt;</td>" in page
    assert "<script>" not in page


def test_only_the_scenario_with_a_new_run_is_drawn_again(drawn_sweep):
    def written():
        drawn_sweep.draw()
        return [drawn_sweep.figures.joinpath(f"delay-{name}.png").stat().st_mtime_ns for name in ("grid", "other")]

    for name in ("grid", "other"):
        drawn_sweep.add([1, 2], keys={"env.name": name})
    grid, other = written()
    drawn_sweep.add([5, 6], 1)
    assert written()[0] > grid
    assert written()[1] == other
    assert set(drawn_sweep.table("delay")["seeds"]) == {2}
    assert "delay-other.png" in (drawn_sweep.figures / "index.html").read_text()
