import shlex
import shutil

import pandas as pd
import pytest

from tlcrl.commands import rank
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs.identity import identify


def add(sweep, command, values, seed=0, **options):
    """A made-up curve under real settings."""
    settings = compose(*shlex.split(command))
    identity = identify(settings)
    folder = sweep.add(
        values, seed, keys=identity.settings, settings=identity.settings, learns=identity.learns, **options
    )
    folder.write_config(settings.config)
    folder.report(**{key: settings.config[key] for key in ("episodes", "steps")} | options.get("status", {}))
    return folder


def ranked(sweep, *arguments):
    assert rank.main([f"out={sweep.root}", *arguments]) == 0
    (file,) = sweep.figures.glob("rank-*.csv")
    return pd.read_csv(file)


@pytest.mark.parametrize("metric", ["return", "delay"])
def test_settings_are_ordered_by_their_mean_over_seeds_and_not_by_a_lucky_one(sweep, metric):
    for lr, finals in ((0.1, (-1, -99)), (0.01, (-20, -30)), (0.001, (-40, -40))):
        for seed, final in enumerate(finals):
            add(sweep, f"agent.lr={lr}", [-500, final], seed)
    add(sweep, "agent.lr=0.5", [0, 0], status={"state": "running"})
    sweep.add_test(add(sweep, "agent.lr=0.7", [-500, -80]), delay=0)  # test results must not steer tuning
    assert list(ranked(sweep, f"metric={metric}")["agent.lr"]) == [0.01, 0.001, 0.1, 0.7]


def test_the_average_rewards_fast_learning(sweep):
    add(sweep, "agent.lr=0.1", [0, 8, 8])
    add(sweep, "agent.lr=0.2", [0, 0, 9])
    assert ranked(sweep, "last=1")["agent.lr"][0] == 0.2
    assert ranked(sweep, "last=1", "by=average")["agent.lr"][0] == 0.1


@pytest.mark.parametrize(
    "winner",
    [
        "env=grid_heavy agent=bdqn heads=4 prior=true abstraction=queue agent.lr=2.5e-5 network.hidden=[8,8] steps=700",
        "exploration=noisy reward=wait env.max_steps=null eval.every=2 traffic_seed=3",
        "agent=constant agent.period=13",
        "env=deep_sea env.size=6 agent=bdqn",
    ],
)
def test_the_printed_overrides_train_the_winner_again(sweep, capsys, winner):
    add(sweep, winner, [0, 1])
    ranked(sweep)
    printed = capsys.readouterr().out.partition("overrides:\n")[2]
    again, original = compose(*shlex.split(printed)), compose(*winner.split())
    assert identify(again).id == identify(original).id
    assert (again.options.episodes, again.options.steps) == (original.options.episodes, original.options.steps)


def test_sensitivity_has_a_panel_for_each_searched_key(drawn_sweep):
    for step in range(6):
        add(drawn_sweep, f"agent.lr={10.0**-step} agent.double={step % 2 == 0}", [0, -abs(step - 3)])
    ranked(drawn_sweep)
    table = drawn_sweep.table("sensitivity-return")
    assert table.query("label == 'best'").set_index("panel")["x"].to_dict() == {
        "agent.double": "False",
        "agent.lr": "1e-3",
    }
    assert len(table.query("panel == 'agent.lr' and label == 'settings'")) == 6
    assert drawn_sweep.files("sensitivity-return", "pdf")


def test_ranking_without_evaluations_says_what_is_missing(sweep):
    sweep.add([1, 2], kind="train")
    with pytest.raises(UserError, match=r"eval\.every"):
        ranked(sweep)


def test_overrides_keep_a_path_as_it_was_typed(sweep, capsys, scenarios):
    folder = sweep.root / "Köln (a,b) $x"
    shutil.copytree(scenarios / "cologne1", folder)
    settings = shlex.join(["env=sumo", f"env.sumocfg={folder / 'cologne1.sumocfg'}", "agent=movement_dqn"])
    add(sweep, settings, [0, 1])
    ranked(sweep)
    printed = capsys.readouterr().out.partition("overrides:\n")[2]
    assert compose(*shlex.split(printed)).config == compose(*shlex.split(settings)).config


def test_the_best_learner_is_given_too_when_a_baseline_wins(sweep, capsys):
    add(sweep, "agent=constant", [0, 9])
    add(sweep, "agent.lr=0.125", [0, 1])
    ranked(sweep)
    assert "agent.lr=0.125" in capsys.readouterr().out.partition("best learner's overrides:")[2]


def test_a_metric_of_unknown_direction_is_not_ranked_on_a_guess(sweep):
    for lr, value in ((0.1, 1), (0.2, 2)):
        file = add(sweep, f"agent.lr={lr}", [0, value]).metrics_file
        file.write_text(file.read_text().replace('"return"', '"fuel"'))
    with pytest.raises(UserError, match="better=higher or better=lower"):
        ranked(sweep, "metric=fuel")
    assert ranked(sweep, "metric=fuel", "better=lower")["agent.lr"][0] == 0.1
    assert sweep.draw_spec("{kind: scores, metric: fuel}")["p_improvement"].isna().all()
    assert sweep.draw_spec("{kind: scores, metric: fuel, better: higher}")["p_improvement"].max() == 1


def test_settings_are_ranked_where_the_smallest_budget_ends_or_where_the_user_says(sweep):
    add(sweep, "agent.lr=0.1 episodes=2", [0, 5, 5])
    add(sweep, "agent.lr=0.2 episodes=4", [0, 1, 1, 90, 90])
    assert list(ranked(sweep)["return"]) == [5, 1]
    assert list(ranked(sweep, "until=4", "last=1")["return"]) == [90]
