"""Our DQN against the plain one: values, gradients and updated weights."""

import dataclasses

import numpy as np
import pytest
import torch
from torch import nn

from tests.agents.made_up import JOINT, VIEWS, batch_of, episode, feed, learner_for, transitions
from tests.agents.plain import PlainLearner, plain_network
from tlcrl.agents import storage
from tlcrl.runs.policy import Policy

SMALL = "network.hidden=[24,16]"
CASES = {
    "dqn": [SMALL],
    "not double, squared": [SMALL, "agent.double=false", "loss=squared"],
    "one head with a prior": [SMALL, "prior=true", "agent.prior_scale=3"],
    "heads with priors": [SMALL, "heads=4", "prior=true", "agent.mask_probability=0.5"],
    "heads that see almost nothing": [SMALL, "heads=3", "agent.mask_probability=0.02"],
    "clipped": [SMALL, "heads=2", "agent.max_grad_norm=0.05"],
    "dueling, normed, prioritized": [
        SMALL, "heads=3", "network.dueling=true", "network.layer_norm=true", "agent.priority_exponent=0.6"
    ],
    "unfolded, n-step": [SMALL, "agent.fold_forced=false", "agent.n_step=4"],
    "matrix": ["abstraction=matrix"],
    "matrix, heads with priors": ["abstraction=matrix", "heads=3", "prior=true"],
    "movement": ["abstraction=movement"],
    "movement, prior, prioritized": ["abstraction=movement", "prior=true", "agent.priority_exponent=0.6"],
    "movement, heads, plain": ["abstraction=movement", "heads=2", "network.layer_norm=false"],
    "all signals together": [JOINT, "heads=3", "prior=true", "agent.priority_exponent=0.6", "agent.n_step=2"],
}  # fmt: skip


# The rounding errors of a float32 sum add up like a random walk. Our longest has about 64 ** 2 terms, and a gradient
# passes through up to eight such sums.
EPSILON = torch.finfo(torch.float32).eps
TOLERANCE = EPSILON * 64 * 8**0.5
PLAIN_STEPS = ("optimiser=sgd", "optimiser.momentum=0", "agent.lr=0.01")  # SGD leaves its gradients to be looked at


def assert_close(ours, exact):
    ours, exact = (nn.utils.parameters_to_vector([t.contiguous() for t in side]).double() for side in (ours, exact))
    assert (ours - exact).norm() <= TOLERANCE * exact.norm()


class Brinks(torch.overrides.TorchFunctionMode):
    """Finds the samples in which rounding could decide whether a ReLU is on, which changes the gradient by a leap."""

    found = False

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function is torch.nn.functional.relu:
            size = arguments[0].abs().flatten(1)
            self.found = self.found | ((size > 0) & (size < 16 * EPSILON * size.mean(1, keepdim=True))).any(1)
        return function(*arguments, **options or {})


def compare(*overrides, signals=1, density=0.02, source_values=lambda _: 0, **options):
    learner, settings, env = learner_for(*overrides, *PLAIN_STEPS, signals=signals, **options)
    heads, keys, rng, replay = (
        settings.options.heads,
        settings.config["network"],
        np.random.default_rng(1),
        learner.replay,
    )
    episodes = [
        episode(rng, env.views, 15, signals=signals, terminal=terminal, forced=0.3, density=density)
        for terminal in (True, False, True)
    ]
    for name, parameter in learner.policy.network.named_parameters():
        if name.endswith("bias"):  # at zero, they would give empty cells and padding nothing to get wrong
            nn.init.normal_(parameter, std=0.1)
    feed(learner, episodes)
    expected = transitions(episodes, settings.agent, env.views[0].frames, joint=JOINT in overrides)
    network, prior = learner.policy.network, learner.policy.prior
    prior = prior and plain_network(prior, heads, keys).requires_grad_(False)
    plain = PlainLearner(
        plain_network(network, heads, keys),
        lambda state: (settings.agent.prior_scale * prior(state) if prior else 0) + source_values(state),
        settings,
    )
    for update in range(4):
        drawn, importance = replay.sampler.draw(24, rng)
        with Brinks() as brinks:
            plain.online(storage.dense(replay.observations(replay.whole_groups(drawn))).double())
        clear = ~np.broadcast_to(brinks.found, drawn.shape)
        assert clear.sum() >= 8
        drawn, importance = drawn[clear], None if importance is None else importance[clear]
        slots = replay.whole_groups(drawn)
        batch = batch_of([expected[divmod(slot, signals)] for slot in slots])
        assert_close([network(replay.observations(slots))], [plain.online(batch["state"])])
        mask = replay.mask.read(slots)[..., 0, 0] if heads > 1 else torch.ones(len(slots), 1)
        weights = 1 if importance is None else torch.from_numpy(importance.repeat(replay.group))
        plain.update(**batch, mask=mask, importance=weights)
        learner.update(drawn, importance)

        gradients = plain_network(network, heads, keys, take=lambda parameter: parameter.grad)
        assert_close(gradients.parameters(), [parameter.grad for parameter in plain.online.parameters()])
        updated = plain_network(network, heads, keys)
        assert_close(updated.parameters(), plain.online.parameters())
        plain.online.load_state_dict(updated.state_dict())
        if update == 1:
            learner.targets.copy(network)
            plain.copy_target()


@pytest.mark.parametrize("overrides", CASES.values(), ids=CASES)
def test_updates_match_the_plain_learner(overrides):
    compare(*overrides, signals=2)


@pytest.mark.parametrize("shape", [(50, 50), (37, 86), (70, 70)])
@pytest.mark.parametrize(("sparse", "density"), [(True, 0.0), (True, 0.002), (True, 1.0), (False, 1.0)])
def test_convolutions_match_on_empty_sparse_and_dense_frames(shape, sparse, density):
    view = dataclasses.replace(VIEWS["matrix"], shape=shape, sparse=sparse)
    compare("abstraction=matrix", "network.hidden=[64]", view=view, density=density)


def test_updates_with_a_source_add_its_mean_full_q_at_our_reward_scale():
    teacher, taught, env = learner_for(SMALL, "heads=3", "prior=true", "agent.prior_scale=2", "agent.reward_scale=0.5")
    source = Policy.of(teacher.policy.state_dict(), taught.config, {}, env, None)
    network, prior = (
        plain_network(part, 3, taught.config["network"]) for part in (teacher.policy.network, teacher.policy.prior)
    )

    def source_values(state):
        return (network(state) + 2 * prior(state)).mean(1, keepdim=True).detach() * (0.1 / 0.5)

    compare(SMALL, "heads=2", "prior=true", "agent.reward_scale=0.1", source=source, source_values=source_values)


@pytest.mark.parametrize("abstraction", ["queue", "matrix"])
def test_the_storage_that_a_gpu_uses_gives_the_same_updates(monkeypatch, abstraction):
    monkeypatch.setattr(storage, "NUMPY_DEVICES", ())
    compare(f"abstraction={abstraction}", "heads=2", "prior=true")
