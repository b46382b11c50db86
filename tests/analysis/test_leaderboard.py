import json

import pandas as pd
import pytest

from tests.scenarios import cityflow_town
from tlcrl import cli


def enter(sweep, place, agent, delays, *, keys=None, episodes=100, tested=True):
    """A run for each of the delays, which it has in its test. Its last evaluation is twice as bad."""
    for seed, delay in enumerate(delays):
        settings, rule = {"env.name": place, "agent.name": agent} | (keys or {}), agent * (agent == "plan")
        folder = sweep.add([-20 * delay] * episodes, seed, keys=settings, agent=rule, kind="train")
        folder.enrol("leaderboard")
        evaluation = folder.rows()[-1] | {"kind": "eval"}
        with folder.metrics_file.open("a") as file:
            file.write(json.dumps(evaluation) + "\n")
        folder.report(cpu_seconds=10 * (seed + 1), last_eval=evaluation)
        if tested:
            sweep.add_test(folder, delay, travel_time=delay + 100, locks=seed, episodes=[{"delay": delay + 1}])


def board(sweep):
    sweep.draw()
    return pd.read_csv(sweep.figures / "leaderboard.csv").set_index(["map", "method"])


def test_every_method_on_every_map_and_the_interquartile_mean_across_them(sweep):
    for place, ratio in zip("abcd", (0.1, 0.4, 0.6, 5.0), strict=True):
        enter(sweep, place, "plan", [100], episodes=1)
        enter(sweep, place, "idqn", [90 * ratio, 110 * ratio], keys={"env.decision_interval": 10})
    enter(sweep, "a", "mplight", [30], episodes=99)
    table = board(sweep)

    cell = table.loc["b", "idqn"]
    assert cell[["seeds", "delay", "travel_time", "locks", "cpu_seconds", "worst_episode"]].tolist() == pytest.approx(
        [2, 40, 140, 0.5, 15, 45]
    )
    assert cell["delay_ci95"] == pytest.approx(4 * 12.706, rel=1e-3)
    overall = table.loc["all maps"]
    assert overall["delay_vs_plan"].to_dict() == pytest.approx({"idqn": 0.5, "plan": 1})  # mplight lacks three maps
    assert 0.45 <= overall.loc["idqn", "delay_vs_plan_low"] < 0.5 < overall.loc["idqn", "delay_vs_plan_high"] <= 0.55
    assert table["stopped_short"][table["stopped_short"]].index.tolist() == [("a", "mplight")]
    assert "| a | mplight † | 1 | 0.300 | 30.0 |" in (sweep.figures / "leaderboard.md").read_text()
    assert r"a & mplight \dag{} & 1 & 0.300 & 30.0 &" in (sweep.figures / "leaderboard.tex").read_text()


def test_a_map_is_judged_by_tests_or_by_evaluations_but_never_by_both(sweep):
    enter(sweep, "a", "plan", [100], episodes=1)
    enter(sweep, "a", "my_own|<b>", [20], episodes=2, tested=False)
    enter(sweep, "a", "idqn", [30], keys={"heads": 4}, episodes=2)
    enter(sweep, "a", "idqn", [40], episodes=2)
    assert board(sweep).loc["a", "delay"].to_dict() == {"my_own|<b>": 40, "idqn, 4 heads": 60, "idqn": 80, "plan": 200}
    text = (sweep.figures / "leaderboard.md").read_text()
    assert r"| my_own\|\<b\> |" in text and "last evaluation" in text


def test_the_table_of_scores_shows_locks_where_they_were_logged(sweep):
    folder = sweep.add([-30, -20, -10])
    rows = [row | {"locks": locks} for row, locks in zip(folder.rows(), (9, 2, 1), strict=True)]
    folder.metrics_file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert sweep.draw_spec("{name: mine, kind: scores}")["locks"].tolist() == [1.5]


def test_the_study_runs_and_one_override_adds_an_agent_of_the_users(tmp_path, monkeypatch):
    monkeypatch.setattr("tlcrl.analysis.gallery.draw", print)
    (tmp_path / "mine" / "agent").mkdir(parents=True)
    (tmp_path / "mine/agent/own.yaml").write_text("name: own\n_target_: builtin:agent.constant\nperiod: 30")
    keys = ("experiment=leaderboard", f"env.sumocfg={cityflow_town.build(tmp_path, 100)}", f"out={tmp_path / 'runs'}")
    keys += ("seed=0", "episodes=1", "eval.episodes=1", "hydra.launcher.n_jobs=1")
    assert cli.main(["train", *keys, "agent=plan,mplight"]) == 0
    assert cli.main(["train", "--config-dir", str(tmp_path / "mine"), *keys, "agent=own"]) == 0
    assert cli.main(["figures", f"out={tmp_path / 'runs'}"]) == 0
    table = pd.read_csv(tmp_path / "runs" / "figures" / "leaderboard.csv").set_index(["map", "method"]).loc["town"]
    assert table.loc["mplight", "episodes"] == 1
    assert sorted(table.index) == ["mplight", "own", "plan"] and table.loc["mplight", "cpu_seconds"] > 0
    assert (table["travel_time"] > table["delay"]).all() and table.loc["plan", "delay_vs_plan"] == 1
