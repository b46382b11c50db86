import numpy as np
import pytest
from scipy import stats

from benchmarks.figures import LEARNER, SCENARIO
from tlcrl.analysis import statistics
from tlcrl.errors import UserError


def source(step, final=None):
    settings = SCENARIO | LEARNER | {"abstraction.name": "queue"}
    return {"id": "s", "group": "g", "name": "grid-dqn", "settings": settings, "step": step, "final": final}


def test_final_score_speed_and_stability_match_values_worked_by_hand(sweep):
    sweep.add([-100, -60, -30, -12, -10, -14, -10, -6, -10])
    (row,) = sweep.draw_spec("kind: scores").to_dict("records")
    assert row["final"] == -10
    assert row["average"] == -19
    assert row["learning_speed"] == 3  # the first at or above -100 + 0.9 × 90
    assert row["stability"] == 4


def test_the_untrained_evaluation_is_no_part_of_a_short_run_s_final_score(sweep):
    sweep.add([-900, -10, -20])
    assert sweep.draw_spec("kind: scores")["final"].item() == -15


@pytest.mark.parametrize("metric", ["return", "delay"])
def test_the_chance_of_improving_counts_pairs_of_seeds_in_the_metric_s_direction(sweep, metric):
    for seed, (plain, ensemble) in enumerate([(-30, -20), (-20, -10), (-10, -5)]):
        sweep.add([plain] * 2, seed)
        sweep.add([ensemble] * 2, seed, keys={"heads": 4})
    sweep.add([-15] * 2, agent="constant")
    sweep.add([-90] * 2, agent="random")
    row = sweep.draw_spec(f"{{kind: scores, metric: {metric}}}").set_index("label").loc["dqn, 4 heads"]
    assert (row["baseline"], row["best_non_learner"]) == ("dqn", "constant")
    assert row["p_improvement"] == pytest.approx((1.5 + 2.5 + 3) / 9)
    assert row["p_beats_non_learner"] == pytest.approx(2 / 3)
    chosen = sweep.draw_spec(f"{{kind: scores, metric: {metric}, baseline: {{agent: random}}}}")
    assert list(chosen["p_improvement"][:3]) == [1, 1, 1]


def test_the_interquartile_mean_ignores_outliers_and_its_interval_is_repeatable():
    sample = np.array([-1000.0, 1, 2, 3, 4, 6, 7, 5000])
    assert statistics.interquartile_mean(sample) == 3.75
    assert statistics.bootstrap_interval(sample) == statistics.bootstrap_interval(sample[::-1])


def test_the_bootstrap_interval_matches_a_plain_resampling():
    rng = np.random.default_rng(7)
    sample = rng.normal(size=20)
    middle_halves = np.sort(rng.choice(sample, (50_000, 20)))[:, 5:15]
    expected = np.percentile(middle_halves.mean(axis=1), [2.5, 97.5])
    assert statistics.bootstrap_interval(sample) == pytest.approx(expected, abs=0.03)


def test_the_interval_of_a_difference_is_welch_s():
    one, other = np.array([1.0, 4, 7]), np.array([2.0, 4])  # the means' variances are 3 and 1
    freedom = (3 + 1) ** 2 / (3**2 / 2 + 1**2 / 1)
    assert statistics.difference_half_width(one, other) == pytest.approx(2 * stats.t.ppf(0.975, freedom))


def test_scores_give_the_difference_from_the_baseline_with_its_interval(sweep):
    for seed, value in enumerate([-10, -20, -30]):
        sweep.add([-900, -80, -40], seed)
        sweep.add([-900, value - 10, value], seed, keys={"heads": 4})
    table = sweep.draw_spec("{kind: scores, last: 1}").set_index("label")
    row, margin = table.loc["dqn, 4 heads"], 4.3027 * 10 / 3**0.5
    assert (row["final_difference"], row["average_difference"]) == (20, 35)
    assert list(row[["final_difference_ci95", "average_ci95"]]) == pytest.approx([margin] * 2, abs=0.01)
    assert table.loc["dqn"].filter(like="difference").isna().all()


def test_transfer_measures_match_values_worked_by_hand(sweep):
    sweep.add([0, 20, 40, 60, 80, 100], kind="train")
    sweep.add([0, 0, 0, 0, 0, 0], kind="train", keys={"agent.lr": 0.1})  # not the same learner, so no baseline
    sweep.add([95, 50, 90, 110, 110, 120], kind="train", source=source(300))
    table = sweep.draw_spec("{kind: transfer, smooth: 1, last: 1}")
    found = {(row.source_cost, row.measure): (row.value, row.baseline_value) for row in table.itertuples()}
    assert set(table["threshold"].dropna()) == {90}
    assert found == {
        ("without", "time_to_threshold"): (100, 600),
        ("without", "time_to_stay"): (300, 600),
        ("without", "jumpstart"): (95, 0),
        ("without", "asymptotic_performance"): (120, 100),
        ("without", "total_reward"): (100 * (95 + 72.5 + 70 + 100 + 110 + 115), 100 * (10 + 30 + 50 + 70 + 90)),
        ("with", "time_to_threshold"): (400, 600),
        ("with", "time_to_stay"): (600, 600),
        ("with", "jumpstart"): (95, 40),
        ("with", "asymptotic_performance"): (90, 100),
        ("with", "total_reward"): (100 * (95 + 72.5 + 70), 100 * (50 + 70 + 90)),
    }


def test_a_seed_that_misses_the_threshold_is_counted_and_not_dropped(sweep):
    sweep.add([0, 0, 100], kind="train")
    sweep.add([100, 100, 100], 0, kind="train", source=source(0))
    sweep.add([0, 0, 0], 1, kind="train", source=source(0))
    row = sweep.draw_spec("{kind: transfer, smooth: 1, threshold: 50}").iloc[0]
    assert (row["measure"], row["value"], row["missed"]) == ("time_to_threshold", 200, 1)


def test_shorter_episodes_are_the_better_ones_in_transfer(sweep):
    sweep.add([0, 0], kind="train", steps=100)
    sweep.add([0, 0], kind="train", steps=60, source=source(0))
    row = sweep.draw_spec("{kind: transfer, metric: length, threshold: 80}").iloc[0]
    assert (row["value"], row["missed"], row["baseline_missed"]) == (60, 0, 1)


def test_final_sources_pool_although_each_seed_s_cost_differs(sweep):
    for seed, cost in enumerate((1000, 1100)):
        sweep.add([cost + 100, cost + 200, cost + 300], seed, kind="train", source=source(cost, "9 episodes"))
    table = sweep.draw_spec("{source_cost: true, smooth: 1}")
    assert set(table["seeds"]) == {2}
    assert list(table["x"]) == list(table["mean"]) == [1200, 1250, 1300]


def test_tests_are_averaged_only_on_the_same_traffic_and_say_when_it_was_the_training_demand(sweep):
    for seed in (0, 1):
        folder = sweep.add([1, 2], seed)
        sweep.add_test(folder, delay=999, held_out_demand=False)  # replaced by the next
        sweep.add_test(folder, delay=10 + 2 * seed, held_out_demand=False)
        sweep.add_test(folder, delay=50, overrides=["env.car_pr=0.9"])
    sweep.add_test(folder, delay=70, traffic_seeds=[9])
    sweep.add_test(folder, delay=80, policy=0, env_step=0)
    sweep.draw()
    table = sweep.table("delay-tests-table")
    found = set(table[["delay", "seeds", "held_out_demand"]].itertuples(index=False, name=None))
    assert found == {(11, 2, False), (50, 2, True), (70, 1, True), (80, 1, True)}
    assert "training demand" in sweep.table("delay-tests").set_index("mean").loc[11, "panel"]
    assert "as in training" in sweep.files("delay-tests-table", "tex")[0].read_text()


def test_a_test_from_before_the_run_was_extended_is_left_out(sweep, capsys):
    sweep.add_test(sweep.add([1, 2, 3], 0), delay=10)
    sweep.add_test(sweep.add([1, 2, 3], 1), delay=999, env_step=100)
    sweep.draw()
    assert sweep.table("delay-tests-table")["delay"].item() == 10
    assert "trained further" in capsys.readouterr().err


@pytest.mark.parametrize(("x", "until"), [("episode", 2), ("env_step", 250), ("updates", 2)])
def test_until_compares_runs_of_different_budgets_at_the_same_point(sweep, capsys, x, until):
    sweep.add([-900, -40, -30, -2, -1])
    sweep.add([-900, -40, -10, -5], seed=1, status={"state": "running"})
    sweep.add([-900, -30, -10, -5], keys={"heads": 4})
    table = sweep.draw_spec(f"{{kind: scores, last: 1, x: {x}, until: {until}}}")
    assert list(table["final"]) == [-20, -10]
    assert not capsys.readouterr().err


def test_until_before_the_first_row_is_refused(sweep):
    sweep.add([-40, -30], kind="train")
    with pytest.raises(UserError, match=r"until=50: .* has logged nothing by that env_step"):
        sweep.draw_spec("{kind: scores, x: env_step, until: 50}")


def test_one_run_of_a_rule_without_chance_is_an_exact_baseline(sweep):
    for seed, value in enumerate((3, 4, 8)):
        sweep.add([0, value], seed)
    sweep.add([1, 1], agent="constant", deterministic=True)
    learner = sweep.draw_spec("{kind: scores, baseline: {agent: constant}}").iloc[0]
    assert (learner["final_difference"], learner["final_difference_ci95"]) == pytest.approx((4, learner["final_ci95"]))
