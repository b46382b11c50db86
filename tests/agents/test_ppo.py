import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agents.made_up import ACTIONS, JOINT, VIEWS, agent_for, episode, feed
from tlcrl.agents.ppo.rollout import Rollout

PPO = ("agent=ppo", "network.hidden=[8]")
GAMMA, TRACE, SCALE = 0.9, 0.7, 0.5


def textbook_returns(steps, values, signal):
    """By step, value plus GAE's sum of errors, where a transition runs from one choice to the next."""
    points = [index for index, step in enumerate(steps) if step.legal[signal].sum() > 1 or step.terminal]
    errors, discounts = [], []
    for start, end in itertools.pairwise(points):
        reward = sum(SCALE * GAMMA**k * step.reward[signal] for k, step in enumerate(steps[start + 1 : end + 1]))
        discounts.append(GAMMA ** (end - start))
        errors.append(reward + discounts[-1] * values[end] * (not steps[end].terminal) - values[start])
    return {
        start: values[start]
        + sum(np.prod(discounts[order:k]) * TRACE ** (k - order) * errors[k] for k in range(order, len(errors)))
        for order, start in enumerate(points[:-1])
    }


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    lengths=st.lists(st.integers(1, 15), min_size=1, max_size=4), signals=st.integers(1, 3), forced=st.floats(0, 0.7)
)
def test_returns_are_those_of_gae_however_the_workers_take_turns(lengths, signals, forced):
    rng, view = np.random.default_rng(lengths), VIEWS["queue"]
    rollout = Rollout(view, (signals, 1, ACTIONS), sum(lengths), torch.device("cpu"))
    episodes = [
        episode(rng, [view], length, signals=signals, terminal=length % 2 == 0, forced=forced, worker=worker)
        for worker, length in enumerate(lengths)
    ]
    pending, rows = [itertools.pairwise(steps) for steps in episodes], [[] for _ in episodes]
    for worker in rng.permutation(np.repeat(range(len(lengths)), lengths)):
        before = rollout.rows
        rollout.add(*next(pending[worker]))
        rows[worker] += range(before, rollout.rows)
    assert rollout.is_full

    values = rng.normal(size=(rollout.rows, signals, 1)).astype(np.float32) * rollout.deciding()[..., None]
    returns, usable = rollout.returns(values, GAMMA, TRACE, SCALE)
    for (steps, own), signal in itertools.product(zip(episodes, rows, strict=True), range(signals)):
        expected = textbook_returns(steps, values[own, signal, 0], signal)
        found = {index: returns[row, signal, 0] for index, row in enumerate(own) if usable[row, signal]}
        assert found == pytest.approx(expected, abs=1e-3)


def test_an_untrained_policy_draws_each_legal_action_equally_often_and_no_other():
    agent, _, env = agent_for(*PPO)
    step = episode(np.random.default_rng(0), env.views, 1)[0]
    step.legal[:] = True, False, True
    act = agent.explore(env, np.random.default_rng(0))
    assert np.bincount([act(step)[0] for _ in range(2000)]) / 2000 == pytest.approx([0.5, 0, 0.5], abs=0.04)


@pytest.mark.parametrize(
    ("ratio", "advantage", "moves"), [(1.1, 1, 1), (1.3, 1, 0), (1.3, -1, -1), (0.7, -1, 0), (0.7, 1, 1)]
)
def test_an_action_is_pushed_no_further_once_its_ratio_has_left_the_clip(ratio, advantage, moves):
    agent, _, env = agent_for(*PPO, "agent.entropy_weight=0", "agent.value_weight=0", "agent.clip=0.2")
    learner, step = agent.learner, episode(np.random.default_rng(0), env.views, 1)[0]
    x, legal, one = torch.from_numpy(step.observation), torch.ones(1, ACTIONS, dtype=torch.bool), torch.ones(1)
    old = torch.log(one / ACTIONS / ratio)
    learner.descent.step(0.01, x, legal, torch.tensor([1]), old, advantage * one, torch.zeros(1, 1), one)
    logits = learner.policy(x)[0, 0, 0]
    assert (logits[1] - logits[0]).sign() == moves


@pytest.mark.parametrize("network", [(), (JOINT,)], ids=["one by one", "all together"])
def test_it_learns_which_action_pays_and_what_that_is_worth(network):
    keys = ("agent.rollout_steps=40", "agent.batch_size=20", "agent.gamma=0", "agent.reward_scale=1", "agent.lr=0.01")
    agent, _, env = agent_for(*PPO, *keys, *network, signals=2)
    rng = np.random.default_rng(0)
    for _ in range(20):
        steps, act = episode(rng, env.views, 40, signals=2), agent.explore(env, rng)
        for before, after in itertools.pairwise(steps):
            before.legal[:] = after.legal[:] = True
            after.executed, after.parts = act(before), None
            after.reward = 3.0 * (after.executed == 2)
            agent.learn(before, after)
    assert (agent.learner.start(env, rng)(steps[5]) == 2).all()
    assert agent.learner.policy(torch.from_numpy(steps[5].observation))[:, 1].mean().item() == pytest.approx(3, abs=0.7)


def test_a_rollout_without_any_choice_brings_no_update():
    agent, _, env = agent_for(*PPO, "agent.rollout_steps=10")
    feed(agent, [episode(np.random.default_rng(0), env.views, 25, forced=1)])
    assert (agent.updates, agent.report()) == (0, {})
