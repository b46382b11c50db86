"""What lets a DQN learn from a picture of several junctions: fewer decisions, and only its own part of the reward."""

from contextlib import closing

import numpy as np
import pytest

from tests.runs.jobs import train
from tlcrl.composition import compose
from tlcrl.interface import FrameStacks
from tlcrl.runs.assembly import make_agent, make_environment
from tlcrl.runs.policy import Policy

AT_RANDOM = ("env.box=36", "network.hidden=[4]", "exploration.end=1", "agent.learning_starts=1000000")


def explored(*keys):
    """The learner after one episode, and that episode's steps."""
    settings = compose(*AT_RANDOM, *keys)
    with closing(make_environment(settings)) as env:
        agent, stacks = make_agent(settings, env), FrameStacks(env.views)
        act, steps = agent.explore(env, np.random.default_rng(0)), [stacks.fill(env.reset(2))]
        while not steps[-1].last:
            steps.append(stacks.fill(env.step(act(steps[-1]))))
            agent.learn(*steps[-2:])
    return agent.learner, steps


@pytest.mark.parametrize(("interval", "pace"), [(1, 4), (2, 2), (3, 1), (5, 1)])
def test_a_choice_holds_for_four_seconds_and_is_discounted_once(interval, pace):
    learner, steps = explored(f"env.decision_interval={interval}", "env.yellow=0", "env.max_steps=40")
    switches = [step.index - 1 for step in steps if step.snapshot.switched[0]]
    assert np.gcd.reduce(switches) == pace
    slots = learner.replay.sampler.members
    assert len(slots) == 40 // pace - 1  # the first step offers no choice
    assert learner.replay.discount.read(slots).flatten().tolist() == pytest.approx([0.9] * len(slots))


def test_a_hold_gives_way_to_the_maximum_green():
    _, steps = explored("agent.decide_every=60", "env.max_green=10", "env.max_steps=50")
    assert sum(step.snapshot.switched[0] for step in steps) >= 3


def test_a_target_decides_as_often_as_its_source(tmp_path):
    short = "env.box=36", "env.max_steps=60", "episodes=0", "eval.episodes=1"
    source = train(tmp_path, *short)
    target = train(tmp_path, *short, "abstraction=queue", f"source={source.path}")
    assert target.rows()[0]["switches"] == source.rows()[0]["switches"] > 0
    assert target.rows()[0]["return"] == source.rows()[0]["return"]
    assert Policy.load(target.path).config["agent"]["decide_every"] is None


def test_it_learns_from_its_own_approaches_while_the_log_keeps_the_whole_box():
    def played(*keys, to_train=True):
        settings = compose("env=woodhull_heavy", "env.max_steps=200", *keys)
        with closing(make_environment(settings, to_train=to_train)) as env:
            step, earned = env.reset(2), 0.0
            while not step.last:
                step = env.step(np.zeros(1, int))
                earned += step.reward.sum()
            return earned, env.finish()["return"]

    (own, logged), (whole, also_logged) = played(), played("agent.own_reward=false")
    assert logged == also_logged == pytest.approx(whole)
    assert whole < own < 0
    assert played(to_train=False)[0] == pytest.approx(whole)  # as the adapters get it
    assert own == pytest.approx(played("reward.vehicles=own")[1])
    assert own >= played("reward.vehicles=approaching")[1]


def test_a_job_trains_on_that_part(tmp_path):
    keys = *AT_RANDOM[:3], "agent.learning_starts=8", "env.max_steps=60", "episodes=1", "eval.every=0"
    own, whole, typed = (
        train(tmp_path, *keys, *more).rows()[0]
        for more in ((), ("agent.own_reward=false",), ("agent.own_reward=false", "reward.vehicles=own"))
    )
    assert own["return"] == whole["return"] and own["loss"] == typed["loss"] != whole["loss"]
