import copy
import itertools
from collections import Counter

import numpy as np
import pytest
import torch

from tests.agents.made_up import VIEWS, agent_for, episode, feed, frame, learner_for, stack
from tlcrl.agents.dqn.exploration import Boltzmann, Choice, EpsilonGreedy, UpperConfidenceBound
from tlcrl.agents.dqn.qfunction import vote
from tlcrl.errors import UserError

LEGAL = np.array([[True, True, False]])


def shares(rule, values, step=0, draws=4000):
    choice = Choice(np.where(LEGAL[:, None], [values], -np.inf), LEGAL, 0, step, np.random.default_rng(0))
    return np.bincount([rule.choose(choice)[0] for _ in range(draws)], minlength=3) / draws


def test_one_head_with_its_prior_acts_for_a_whole_episode_even_before_learning_starts():
    learner, _, env = learner_for("heads=5", "prior=true", "agent.prior_scale=4", "exploration=greedy")
    rng, heads, prior_mattered = np.random.default_rng(0), set(), False
    for _ in range(12):
        steps, actions = episode(rng, env.views, 10), []
        for before, after in itertools.pairwise(steps):
            actions.append(learner.explore(env, rng, before)[0])
            learner.learn(before, after)
        heads.add(head := learner.report()["head"])
        states = torch.from_numpy(np.array([stack(steps, index, 0, 4) for index in range(10)]))
        illegal = torch.from_numpy(np.where([step.legal[0] for step in steps[:-1]], 0, -np.inf))
        learned = learner.policy.network(states)[:, head, 0] + illegal
        assert actions == (learned + 4 * learner.policy.prior(states)[:, head, 0]).argmax(1).tolist()
        prior_mattered |= actions != learned.argmax(1).tolist()
    assert len(heads) > 2
    assert prior_mattered


def test_training_changes_the_network_and_never_the_prior():
    learner, _, env = learner_for("heads=2", "prior=true", "agent.learning_starts=5", "agent.target_every=7")
    network, prior = (
        copy.deepcopy(learner.policy.network.state_dict()),
        copy.deepcopy(learner.policy.prior.state_dict()),
    )
    feed(learner, [episode(np.random.default_rng(0), env.views, 40)])
    assert all(torch.equal(weight, prior[name]) for name, weight in learner.policy.prior.state_dict().items())
    assert not any(torch.equal(weight, network[name]) for name, weight in learner.policy.network.state_dict().items())


def test_a_prior_on_sparse_frames_differs_between_states_as_much_as_between_heads():
    learner, _, _ = learner_for("abstraction=matrix", "heads=10", "prior=true")
    frames = frame(np.random.default_rng(0), VIEWS["matrix"], 64 * 4, density=0.01).reshape(64, 4, 44, 52)
    values = learner.policy.prior(torch.from_numpy(frames))
    assert values.std(dim=0).mean() > 0.3 * values.std(dim=1).mean()


def test_updates_and_target_copies_count_environment_steps():
    learner, _, env = learner_for("agent.learning_starts=10", "agent.train_every=3", "agent.target_every=20")
    copies, copy_target = [], learner.targets.copy
    learner.targets.copy = lambda online: (copies.append(learner.steps), copy_target(online))
    feed(learner, [episode(np.random.default_rng(seed), env.views, 25) for seed in range(2)])
    assert (learner.steps, learner.updates, copies) == (50, len(range(12, 51, 3)), [20, 40])


@pytest.mark.parametrize(("signals", "per_update", "updates"), [(1, 4, 1), (4, 4, 1), (9, 4, 3), (9, "null", 1)])
def test_more_signals_can_bring_more_updates(signals, per_update, updates):
    keys = ("agent.learning_starts=5", "agent.train_every=5", f"agent.signals_per_update={per_update}")
    learner, _, env = learner_for(*keys, signals=signals)
    feed(learner, [episode(np.random.default_rng(0), env.views, 10, signals=signals)])
    assert learner.updates == 2 * updates


def test_epsilon_falls_linearly_and_explores_only_legal_actions():
    rule = EpsilonGreedy(start=1, end=0.2, steps=100)
    for step, epsilon in [(0, 1), (50, 0.6), (500, 0.2)]:
        assert shares(rule, [[0, 1, 9]], step) == pytest.approx([epsilon / 2, 1 - epsilon / 2, 0], abs=0.025)


def test_with_vote_the_majority_acts_and_not_the_episodes_head():
    values = [[1, 0, 9], [0, 1, 9], [0, 1, 9]]
    for votes, action in ((False, 0), (True, 1)):
        assert shares(EpsilonGreedy(start=0, end=0, steps=1, vote=votes), values, draws=5)[action] == 1


def test_boltzmann_draws_from_the_softmax():
    assert shares(Boltzmann(start=2, end=2, steps=1), [[0, 2 * np.log(3), 9]]) == pytest.approx(
        [0.25, 0.75, 0], abs=0.02
    )


@pytest.mark.parametrize(("bonus", "action"), [(0.4, 0), (0.6, 1)])
def test_ucb_prefers_the_action_that_the_heads_disagree_on(bonus, action):
    assert shares(UpperConfidenceBound(bonus=bonus), [[1, -2, 9], [1, 2, 9]], draws=1)[action] == 1


def votes(values):
    legal, rng = np.where(LEGAL[:, None], [values], -np.inf), np.random.default_rng(0)
    return Counter(vote(legal, rng)[0] for _ in range(400))


def test_the_majority_of_heads_beats_their_mean():
    assert votes([[0, 1, 5], [0, 1, 5], [100, 0, 500]]) == {1: 400}


def test_tied_votes_favour_no_action():
    tally = votes([[0, 1, 5], [1, 0, 5]])
    assert tally.keys() == {0, 1}
    assert 160 < tally[0] < 240


def test_noise_varies_acting_and_is_off_in_evaluation():
    learner, _, env = learner_for("exploration=noisy", "network.noise=20")
    step = episode(np.random.default_rng(3), env.views, 1)[0]
    play = learner.start(env, np.random.default_rng(0))
    explored, played = zip(*((learner.explore(env, None, step)[0], play(step)[0]) for _ in range(30)), strict=True)
    assert len(set(explored)) > len(set(played)) == 1


def test_a_nan_loss_is_an_error_before_anything_is_logged_or_saved():
    learner, _, env = agent_for("agent.learning_starts=1", "agent.train_every=1", "agent.priority_exponent=0.5")
    steps = episode(np.random.default_rng(0), env.views, 10)
    steps[2].reward[:] = np.nan
    feed(learner, [steps])
    for keep in (learner.report, learner.state, learner.weights):
        with pytest.raises(UserError, match="NaN"):
            keep()
