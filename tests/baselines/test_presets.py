from contextlib import closing

import pytest
import torch

from tests.runs.jobs import assert_same_run, train
from tests.scenarios import towns
from tlcrl import cli
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs.assembly import make_agent, make_environment
from tlcrl.runs.evaluation import evaluate
from tlcrl.runs.loop import Loop
from tlcrl.store.folder import find_runs

LEARNERS = ("idqn", "ippo", "mplight", "presslight", "colight", "advanced_colight")
SHORT = {
    "ippo": ("agent.rollout_steps=8", "agent.batch_size=4"),
    **dict.fromkeys(("idqn", "mplight"), ("agent.learning_starts=4",)),
    **dict.fromkeys(("presslight", "colight", "advanced_colight"), ("agent.train_every=1", "agent.epochs=2")),
}


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """A crossroads with protected left turns, and next to it a signal with fewer lanes and greens."""
    nodes = towns.node("T", 250, 0, "traffic_light") + towns.node("x", 250, 90) + towns.node("y", 250, -90)
    edges = "".join(towns.street(arm, "T") for arm in "exy")
    net = towns.crossroads(
        tmp_path_factory.mktemp("uneven"), "--tls.minor-left.max-speed=0", lanes=3, nodes=nodes, edges=edges
    )
    return f"env.sumocfg={towns.configure(net)}", "env.max_steps=10"


@pytest.mark.parametrize("agent", LEARNERS)
def test_a_learner_trains_and_is_tested_on_signals_of_different_sizes(agent, uneven, tmp_path):
    run = train(tmp_path, f"agent={agent}", *SHORT[agent], *uneven, "episodes=2", "eval.every=0")
    assert run.rows()[-1]["updates"] > 0 and run.rows()[-1]["loss"] and run.status()["cpu_seconds"] > 0
    assert evaluate(run.path, [2])["travel_time"] > 0


def test_mplight_alone_plays_on_another_map(town, uneven, tmp_path):
    mplight, colight = (
        train(tmp_path, f"agent={a}", *town, "episodes=0", "eval.every=0") for a in ("mplight", "colight")
    )
    assert evaluate(mplight.path, [2], overrides=uneven)["length"] == 10
    with pytest.raises(UserError, match="trained on other actions"):
        evaluate(colight.path, [2], overrides=uneven)


def test_a_preset_brings_its_reward_and_pace_unless_others_are_asked_for(town, tmp_path):
    def chosen(config):
        return config["reward"]["name"], config["env"]["decision_interval"]

    assert chosen(compose("agent=idqn", "env=sumo", *town).config) == ("total_wait", 10)
    assert chosen(compose("agent=idqn", "reward=wait", "env.decision_interval=4", *town).config) == ("wait", 4)
    assert compose("agent=ippo", "optimiser=sgd", "network=mlp", *town).config["optimiser"]["name"] == "sgd"
    assert cli.main(["train", "agent=advanced_max_pressure", "env=sumo", *town, "episodes=0", f"out={tmp_path}"]) == 0
    assert chosen(find_runs(tmp_path)[0].config()) == ("delay", 15)


def test_colight_takes_heads_and_priors_and_resumes_exactly_between_and_within_rounds(town, tmp_path):
    keys = ("agent=colight", "heads=10", "prior=true", *SHORT["colight"], "agent.target_every=2", *town)
    keys += ("env.max_steps=10", "episodes=4", "eval.every=0")
    train(tmp_path / "stopped", *keys, stop_after=25)
    assert_same_run(train(tmp_path / "stopped", *keys), train(tmp_path / "whole", *keys))


def test_a_round_fits_targets_from_earlier_weights_and_holds_the_other_actions(town):
    settings = compose(
        "agent=presslight", "agent.target_every=2", "agent.epochs=3", "episodes=3", "eval.every=0", *town
    )
    with closing(make_environment(settings)) as env:
        trainee = make_agent(settings, env)
        learner, weights = trainee.learner, []
        for row in Loop(env, trainee, settings.options).rows():
            if row:
                weights.append({name: w.clone() for name, w in learner.policy.network.state_dict().items()})
    # The third round began with the weights of the second's end, and its targets came from the first's.
    torch.testing.assert_close(learner.targets.state()["network"], weights[0], rtol=0, atol=0)

    batch = learner._batch(learner.replay.whole_groups(learner.replay.sampler.members), None)
    with torch.no_grad():
        expected, goal = learner.policy.network(batch.observation), learner._objective.goal(batch)
    target = batch.reward + batch.discount * (batch.future + batch.next_illegal).amax(3, keepdim=True)
    torch.testing.assert_close(goal, expected.scatter(3, batch.action, target))


def test_independent_learners_each_have_the_whole_replay(town):
    settings = compose("agent=idqn", "agent.replay_size=100", *town)
    with closing(make_environment(settings)) as env:
        assert 200 <= make_agent(settings, env).learner.replay.slots < 210


@pytest.mark.thorough
def test_learning_in_rounds_ends_far_better_than_the_plan_and_than_chance(town, tmp_path):
    def delay(*keys):
        return evaluate(train(tmp_path, *keys, *town, "eval.every=0").path, [2])["delay"]

    rules = min(delay(f"agent={rule}", "episodes=0") for rule in ("plan", "random"))
    assert delay("agent=advanced_colight", "episodes=12") < rules / 2
