"""What a run records, and what identifies it."""

import shutil
import sys

import pytest
import torch

from tests.runs.jobs import LEARNER, QUICK, assert_same_run, train, weights
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs import preflight
from tlcrl.runs.identity import identify

SMALL = (*QUICK, *LEARNER, "episodes=4")
LEARNERS = [
    *((f"exploration={name}",) for name in ("epsilon_greedy", "greedy", "ucb", "boltzmann", "noisy")),
    ("agent=ppo", "agent.rollout_steps=15"),
]
MEASURES = {
    "return", "length", "delay", "delay_p95", "waiting_time", "throughput", "queue", "switches", "teleports",
    "collisions", "emergency_stops", "reward_switch", "reward_emergency", "reward_delay", "reward_wait",
}  # fmt: skip


def rows_of(run, kind):
    return [row for row in run.rows() if row["kind"] == kind]


def test_a_run_logs_every_episode_and_evaluates_before_during_and_after_training(tmp_path):
    run = train(tmp_path, *SMALL, "episodes=5", "heads=3")
    assert [row["episode"] for row in rows_of(run, "train")] == [1, 2, 3, 4, 5]
    assert [row["episode"] for row in rows_of(run, "eval")] == [0, 2, 4, 5]
    assert all(row.keys() >= MEASURES | {"env_step", "updates"} for row in run.rows())
    assert rows_of(run, "train")[-1]["env_step"] == sum(row["length"] for row in rows_of(run, "train"))
    assert any(row.keys() >= {"loss", "q_mean", "disagreement", "epsilon", "head"} for row in run.rows())
    assert torch.load(run.checkpoint_files[0], weights_only=True)["format"] == run.record()["format"]


def test_traffic_is_unique_held_out_and_shared_by_all_agents_and_seeds(tmp_path):
    def seeds(*keys):
        return [seed for row in train(tmp_path, *SMALL, *keys).rows() for seed in row["traffic_seeds"]]

    ours = seeds("eval.episodes=2")
    assert len(set(ours)) == len(ours)
    assert min(ours) >= 100
    assert seeds("eval.episodes=2", "agent=constant", "seed=3") == ours
    assert set(seeds("traffic_seed=1")).isdisjoint(ours)


@pytest.mark.parametrize("agent", [("heads=4", "prior=true"), ("exploration=noisy",), ("agent=random",)])
def test_the_seed_decides_the_metrics_and_evaluation_does_not(tmp_path, agent):
    run = train(tmp_path / "a", *SMALL, *agent)
    assert_same_run(train(tmp_path / "b", *SMALL, *agent), run)
    assert train(tmp_path, *SMALL, *agent, "eval.every=0").rows() == rows_of(run, "train")
    assert train(tmp_path, *SMALL, *agent, "seed=1").rows() != run.rows()


@pytest.mark.parametrize("abstraction", ["matrix", "queue", "queue_phase", "movement"])
@pytest.mark.parametrize("learner", LEARNERS, ids=" ".join)
def test_every_learner_works_with_every_abstraction(tmp_path, abstraction, learner):
    keys = (*SMALL, f"abstraction={abstraction}", *learner, "heads=2", "prior=true", "env.box=36")
    run = train(tmp_path, *keys, "episodes=1", "eval.every=0", "policy_every=1000")
    untrained = torch.load(run.policy_file(0), weights_only=True)["weights"]
    assert not any(torch.equal(weight, untrained[name]) for name, weight in weights(run).items() if "prior" not in name)


@pytest.mark.parametrize(
    "keys",
    [
        (
            "episodes=7",
            "steps=5",
            "out=elsewhere",
            "device=cpu",
            "threads=2",
            "compile_after=0",
            "wandb.mode=offline",
            "env.backend=traci",
        ),
        ("heads=1.0", "prior=no", "env.yellow=6.0", "agent.prior_scale=99", "agent.mask_probability=0.1"),
    ],
)
def test_what_cannot_change_the_curve_does_not_rename_a_run(keys):
    assert identify(compose(*keys)).name == identify(compose()).name


def test_what_can_change_the_curve_does():
    keys = [
        "seed=1",
        "traffic_seed=1",
        "prior=true",
        "agent.double=false",
        "env.yellow=0",
        "env.yellow=null",
        "loss=squared",
        "optimiser=sgd",
        "optimiser.eps=1e-5",
    ]
    assert len({identify(compose(*filter(None, [key]))).id for key in ["", *keys]}) == len(keys) + 1
    assert identify(compose("seed=1")).group == identify(compose()).group


def test_a_new_key_that_is_off_renames_no_run():
    later = compose()
    later.config["agent"] |= {"new_switch": False, "new_limit": None}
    assert identify(later).id == identify(compose()).id


def test_input_files_count_by_their_contents(scenarios, tmp_path):
    def name(folder):
        return identify(compose("env=sumo", "agent=plan", f"env.sumocfg={folder}/cologne1.sumocfg")).name

    copy = shutil.copytree(scenarios / "cologne1", tmp_path / "copy", copy_function=shutil.copyfile)
    assert name(copy) == name(scenarios / "cologne1")
    with (copy / "cologne1.rou.xml").open("a") as routes:
        routes.write("<!-- changed -->")
    assert name(copy) != name(scenarios / "cologne1")


@pytest.mark.parametrize(("episodes", "steps", "keys"), [(None, 9, ["steps=9"]), (3, None, ["episodes=3"])])
def test_setting_one_budget_lifts_the_others_default(episodes, steps, keys):
    options = compose("budget.episodes=50", "budget.steps=50", *keys).options
    assert (options.episodes, options.steps) == (episodes, steps)


def test_a_change_of_code_stops_the_run_until_the_user_chooses(tmp_path, monkeypatch):
    module = tmp_path / "own_loss.py"
    module.write_text("class Loss:\n    def __call__(self, error):\n        return error.abs()\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "own_loss", raising=False)
    keys = (*SMALL, "loss=squared", "loss._target_=own_loss.Loss")
    run = train(tmp_path / "runs", *keys)
    module.write_text(module.read_text() + "# edited\n")
    with pytest.raises(UserError, match=r"own_loss.*on_change=restart.*on_change=accept"):
        train(tmp_path / "runs", *keys)
    train(tmp_path / "runs", *keys, "episodes=5", "on_change=accept")
    assert [change["changed"] for change in run.record()["accepted_changes"]] == [["own_loss"]]
    assert len(rows_of(run, "train")) == 5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["heads=0"], "heads=0: should be greater than or equal to 1"),
        (["heads=true"], "heads=True: should be a number"),
        (
            ["prior=maybe", "agent.gamma=2"],
            "prior=maybe: should be true or false\nagent.gamma=2: .*less than or equal to 1",
        ),
        (["env.box=20"], "env.box=20: the convolutions need at least 36"),
        (["network.hidden=[0]"], "network.hidden.0=0"),
        (["optimiser.eps=0"], "optimiser.eps=0: should be greater than 0"),
        (["optimiser=sgd", "optimiser.momentum=-1"], "optimiser: Invalid momentum"),
        (["exploration=ucb"], "needs an ensemble"),
        (["abstraction=queue", "network=conv"], "network=mlp"),
        (["env.decision_interval=1.5"], "multiple of the step"),
        (["env.signals=nope"], "nope is not a road signal.*centre"),
        (["source=/no/such/run"], "source: /no/such/run does not exist"),
    ],
)
def test_mistakes_are_found_before_a_job_starts(keys, message):
    with pytest.raises(UserError, match=message):
        preflight.check(compose(*keys))
