import copy
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agents.made_up import episode, feed, learner_for, transitions
from tlcrl.agents.dqn.sampling import Prioritized
from tlcrl.agents.storage import SparseStore, dense
from tlcrl.interface import View


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    lengths=st.lists(st.integers(1, 25), min_size=1, max_size=6),
    capacity=st.integers(1, 40),
    signals=st.integers(1, 3),
    depth=st.integers(1, 4),
    n_step=st.integers(1, 4),
    fold=st.booleans(),
    sparse=st.booleans(),
)
def test_stacks_and_returns_never_cross_an_episode_or_the_seam(lengths, capacity, signals, depth, n_step, fold, sparse):
    keys = [f"agent.replay_size={capacity * signals}", f"agent.n_step={n_step}", f"agent.fold_forced={fold}"]
    view, rng = View((30,), depth, sparse), np.random.default_rng(lengths)
    learner, config, _ = learner_for("agent.batch_size=1", "network.hidden=[2]", *keys, view=view, signals=signals)
    episodes = [
        episode(rng, [view], length, signals=signals, terminal=length % 2 == 0, forced=0.4, density=0.5)
        for length in lengths
    ]
    feed(learner, episodes)

    replay, total = learner.replay, sum(map(len, episodes))
    rows = replay.slots // signals
    expected = {
        step % rows * signals + signal: transition
        for (step, signal), transition in transitions(episodes, config.agent, depth).items()
        if step >= total - 1 - max(capacity, n_step)
    }
    assert sorted(replay.sampler.members) == sorted(expected)
    for slot, transition in expected.items():
        own, following = np.array([slot]), replay.next[[slot]]
        np.testing.assert_array_equal(dense(replay.observations(own))[0], transition["state"])
        np.testing.assert_array_equal(dense(replay.observations(following))[0], transition["next_state"])
        np.testing.assert_array_equal(replay.illegal.read(following)[0, 0, 0] == 0, transition["next_legal"])
        assert replay.action.read(own).item() == transition["action"]
        assert replay.reward.read(own).item() == pytest.approx(transition["reward"][0], abs=1e-6)
        assert replay.discount.read(own).item() == pytest.approx(transition["discount"])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    lengths=st.lists(st.integers(1, 25), min_size=2, max_size=4),
    capacity=st.integers(1, 120),
    depth=st.integers(1, 4),
    n_step=st.integers(1, 3),
    sparse=st.booleans(),
)
def test_the_episodes_of_several_workers_never_mix(lengths, capacity, depth, n_step, sparse):
    keys = ("agent.batch_size=1", "network.hidden=[2]", f"agent.replay_size={capacity}", f"agent.n_step={n_step}")
    view, rng = View((30,), depth, sparse), np.random.default_rng([capacity, *lengths])
    learner, config, _ = learner_for(*keys, view=view)
    episodes = [episode(rng, [view], n, forced=0.3, density=0.5, worker=worker) for worker, n in enumerate(lengths)]
    pending = [itertools.pairwise(steps) for steps in episodes]
    for worker in rng.permutation(np.repeat(range(len(lengths)), lengths)):
        learner.learn(*next(pending[worker]))
        state, (learner, *_) = learner.state(), (learner_for(*keys, view=view) if rng.random() < 0.03 else (learner,))
        learner.restore(copy.deepcopy(state))

    replay = learner.replay
    expected = {each["state"].tobytes(): each for each in transitions(episodes, config.agent, depth).values()}
    for slot in replay.sampler.members[:, None]:
        transition = expected.pop(dense(replay.observations(slot)).numpy().tobytes())
        np.testing.assert_array_equal(dense(replay.observations(replay.next[slot]))[0], transition["next_state"])
        assert replay.action.read(slot).item() == transition["action"]
        assert replay.reward.read(slot).item() == pytest.approx(transition["reward"][0], abs=1e-6)
    assert not expected or capacity < 2 * (sum(lengths) + len(lengths))


@pytest.mark.parametrize(("terminal", "discount"), [(True, 0), (False, 0.9)])
def test_a_truncated_episode_is_bootstrapped_and_a_finished_one_is_not(terminal, discount):
    learner, _, env = learner_for("agent.gamma=0.9", "prior=true")
    steps = episode(np.random.default_rng(0), env.views, 1, terminal=terminal)
    feed(learner, [steps])
    assert learner.replay.discount.read(np.array([0])).item() == pytest.approx(discount)
    assert learner.replay.frozen.read(np.array([1])).any() == (not terminal)


def test_masks_are_drawn_once_at_their_probability():
    learner, _, env = learner_for("heads=10", "agent.mask_probability=0.7", "network.hidden=[4]")
    rng = np.random.default_rng(0)
    feed(learner, [episode(rng, env.views, 200)])
    members = learner.replay.sampler.members
    masks = learner.replay.mask.read(members)
    for _ in range(5):
        learner.update(*learner.replay.sampler.draw(32, rng))
    assert torch.equal(learner.replay.mask.read(members), masks)
    assert masks.mean().item() == pytest.approx(0.7, abs=0.03)


def test_sparse_frames_survive_many_moves_of_the_store_and_a_checkpoint():
    shape, rng = (20, 20), np.random.default_rng(0)
    store, kept = SparseStore(50, shape, torch.device("cpu")), np.zeros((50, 20, 20), np.float32)
    for step in range(730):
        kept[step % 50] = rng.random((20, 20)) * (rng.random((20, 20)) < rng.random() ** 3)
        store.write(slice(step % 50, step % 50 + 1), kept[step % 50][None])
        if step % 97 == 0:
            state, store = store.state(slice(min(step + 1, 50))), SparseStore(50, shape, torch.device("cpu"))
            store.restore(state)
    np.testing.assert_array_equal(store.read(np.arange(50)).dense(), kept)


def test_prioritized_draws_follow_the_errors_and_weigh_against_them():
    sampler, errors = Prioritized(500, exponent=0.5, importance_exponent=1), np.array([1.0, 4.0, 25.0])
    for slot in (3, 77, 250, 499):
        sampler.add(slot)
    sampler.reprioritize(np.array([3, 250, 499]), errors)
    sampler.discard(77)
    slots, weights = sampler.draw(20_000, np.random.default_rng(0))
    drawn, first, counts = np.unique(slots, return_index=True, return_counts=True)
    assert drawn.tolist() == [3, 250, 499]
    assert counts / 20_000 == pytest.approx([1 / 8, 2 / 8, 5 / 8], abs=0.01)
    assert weights[first] == pytest.approx([1, 1 / 2, 1 / 5], rel=1e-4)
