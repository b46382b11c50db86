import itertools

import pytest

from benchmarks.figures import LEARNER, SCENARIO


def source(abstraction, step):
    settings = SCENARIO | LEARNER | {"abstraction.name": abstraction}
    return {"id": "s", "group": abstraction, "name": "grid-dqn", "settings": settings, "step": step, "final": None}


def figures_of(sweep):
    return {file.stem.split("-")[1] for file in sweep.figures.glob("*-figure*.csv")}


@pytest.mark.parametrize(
    ("study", "numbers"),
    [
        ("exploration_grid", ["4", "8a"]),
        ("exploration_woodhull", ["5"]),
        ("exploration_eastchester", ["6"]),
        ("exploration_woodhull_heavy", ["7", "8b"]),
        ("exploration_eastchester_heavy", ["9"]),
    ],
)
def test_an_exploration_study_of_one_tiny_run_yields_its_figures(sweep, study, numbers):
    sweep.add([1], studies=[study])
    sweep.draw()
    assert figures_of(sweep) == {f"figure{number}" for number in numbers}
    assert sweep.table("exploration-scores")["final"].item() == 1


def test_figure_4_is_smoothed_and_figure_8_is_not(sweep):
    sweep.add([-99, 0, 10], studies=["exploration_grid"])
    sweep.add([7, 7], keys={"heads": 4})  # no part of the study
    sweep.draw()
    assert list(sweep.table("exploration-figure4")["mean"]) == [-99, 0, 5]
    assert list(sweep.table("exploration-figure8a")["mean"]) == [-99, 0, 10]
    assert sweep.table("return")["label"].nunique() == 2


def test_the_reuse_studies_share_runs_and_follow_their_paper_s_protocol(sweep):
    def add(abstraction, lr, studies, **options):
        keys = {"abstraction.name": abstraction, "agent.lr": lr} | options.pop("keys", {})
        for seed in (0, 1):
            sweep.add([2 * seed, 2 * seed], seed, kind="train", keys=keys, studies=studies, **options)

    both = ["reuse_queue_to_matrix", "reuse_matrix_to_matrix"]
    add("queue", 2.5e-4, ["reuse_learning_rates"])
    add("queue", 2.5e-5, ["reuse_learning_rates", "reuse_abstractions", both[0]])
    add("queue_phase", 2.5e-5, ["reuse_abstractions"])
    add("matrix", 2.5e-4, ["reuse_learning_rates", *both])
    add("matrix", 2.5e-5, ["reuse_learning_rates", "reuse_abstractions", *both], keys={"policy_every": 50})
    for (origin, study), lr in itertools.product(zip(("queue", "matrix"), both, strict=True), (2.5e-4, 2.5e-5)):
        add("matrix", lr, [study], source=source(origin, 50_000))
    sweep.draw()

    assert figures_of(sweep) == {f"figure{number}" for number in range(2, 9)}
    assert list(sweep.table("reuse-figure2")["label"].unique()) == ["queue, lr=2.5e-5", "queue, lr=2.5e-4"]
    assert set(sweep.table("reuse-figure5")["label"]) == {"queue_phase, lr=2.5e-5", "matrix, lr=2.5e-5"}
    for number, first_step in ((6, 100), (7, 50_100), (8, 50_100)):
        table = sweep.table(f"reuse-figure{number}")
        assert set(table["metric"]) == {"return", "length"}
        assert set(table["panel"]) == {"lr=2.5e-4", "lr=2.5e-5"}
        assert table.groupby("label")["x"].min().to_dict() == {"no reuse": 100, "source at 50k steps": first_step}
        assert set(table.query("metric == 'return'")["high"]) == {2}  # the mean of 0 and 2, plus one standard error
    assert sweep.table("reuse-matrix-to-matrix-transfer")["baseline"].notna().all()


def test_targets_without_their_baseline_still_get_a_table(sweep, capsys):
    sweep.add([1], kind="train", studies=["reuse_queue_to_matrix"], source=source("queue", 0))
    sweep.draw()
    assert figures_of(sweep) == {"figure6", "figure7"}
    assert sweep.table("reuse-queue-to-matrix-transfer")["difference"].isna().all()
    assert "without a source" in capsys.readouterr().err


def test_a_study_changed_beyond_its_paper_s_figures_gets_the_default_ones(sweep):
    sweep.add([0, 1, 3], keys={"abstraction.name": "movement"}, studies=["reuse_abstractions"])
    sweep.draw()
    assert list(sweep.table("return")["mean"]) == [0, 1, 2]
