"""The fast learner against the plain one: values, gradients and updated weights."""

import dataclasses

import numpy as np
import pytest
import torch
from torch import nn

from tests.agents.made_up import VIEWS, batch_of, episode, feed, learner_for, transitions
from tests.agents.plain import PlainLearner, plain_network
from tlcrl.agents.dqn import storage
from tlcrl.agents.networks.layers import NoisyDense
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
}  # fmt: skip


def assert_same(ours, theirs, **tolerance):
    for mine, plain in zip(ours.parameters(), theirs, strict=True):
        torch.testing.assert_close(mine, plain, **tolerance)


def compare(learner, settings, env, *, signals=1, density=0.02, source_values=lambda _: 0):
    heads, keys, rng = settings.options.heads, settings.config["network"], np.random.default_rng(1)
    episodes = [
        episode(rng, env.views, 15, signals=signals, terminal=terminal, forced=0.3, density=density)
        for terminal in (True, False, True)
    ]
    feed(learner, episodes)
    expected = transitions(episodes, settings.agent, env.views[0].frames)
    prior = learner.q.prior and plain_network(learner.q.prior, heads, keys).requires_grad_(False)
    plain = PlainLearner(
        plain_network(learner.q.network, heads, keys),
        lambda state: (settings.agent.prior_scale * prior(state) if prior else 0) + source_values(state),
        settings,
    )
    for update in range(6):
        slots, importance = learner.replay.sampler.draw(32, rng)
        batch = batch_of([expected[divmod(slot, signals)] for slot in slots])
        torch.testing.assert_close(learner.q.network(learner.replay.observations(slots)), plain.online(batch["state"]))
        mask = learner.replay.mask.read(slots)[..., 0, 0] if heads > 1 else torch.ones(32, 1)
        plain.update(**batch, mask=mask, importance=1 if importance is None else torch.from_numpy(importance))
        learner.update(slots, importance)

        gradients = plain_network(learner.q.network, heads, keys, take=lambda parameter: parameter.grad)
        assert_same(gradients, [p.grad for p in plain.online.parameters()], atol=2e-6, rtol=1e-4)
        # Adam turns the rounding of a gradient near zero into a visible step, so those few weights may differ.
        updated = nn.utils.parameters_to_vector(plain_network(learner.q.network, heads, keys).parameters())
        apart = (updated - nn.utils.parameters_to_vector(plain.online.parameters())).abs()
        assert (apart > settings.agent.lr / 100).float().mean() < 0.01
        nn.utils.vector_to_parameters(updated.detach(), plain.online.parameters())
        if update == 2:
            learner.copy_target()
            plain.copy_target()


@pytest.mark.parametrize("overrides", CASES.values(), ids=CASES)
def test_updates_match_the_plain_learner(overrides):
    compare(*learner_for(*overrides, signals=2), signals=2)


@pytest.mark.parametrize("shape", [(50, 50), (37, 86), (70, 70)])
@pytest.mark.parametrize(("sparse", "density"), [(True, 0.0), (True, 0.002), (True, 1.0), (False, 1.0)])
def test_convolutions_match_on_empty_sparse_and_dense_frames(shape, sparse, density):
    view = dataclasses.replace(VIEWS["matrix"], shape=shape, sparse=sparse)
    compare(*learner_for("abstraction=matrix", "network.hidden=[64]", view=view), density=density)


def test_updates_with_a_source_add_its_mean_full_q_at_our_reward_scale():
    teacher, taught, env = learner_for(SMALL, "heads=3", "prior=true", "agent.prior_scale=2", "agent.reward_scale=0.5")
    source = Policy.of(teacher.q, taught.config, {}, env, None)
    network, prior = (plain_network(part, 3, taught.config["network"]) for part in (teacher.q.network, teacher.q.prior))

    def source_values(state):
        return (network(state) + 2 * prior(state)).mean(1, keepdim=True).detach() * (0.1 / 0.5)

    compare(
        *learner_for(SMALL, "heads=2", "prior=true", "agent.reward_scale=0.1", source=source),
        source_values=source_values,
    )


@pytest.mark.parametrize("abstraction", ["queue", "matrix"])
def test_the_storage_that_a_gpu_uses_gives_the_same_updates(monkeypatch, abstraction):
    monkeypatch.setattr(storage, "NUMPY_DEVICES", ())
    compare(*learner_for(f"abstraction={abstraction}", "heads=2", "prior=true"))


@pytest.mark.parametrize("heads", [1, 3])
def test_noisy_layers_match_autograd(heads):
    layer = NoisyDense(5, 4, noise=0.5, heads=heads)
    layer.exploring = True
    x, grad = (torch.randn(*([heads] if heads > 1 else []), 6, width) for width in (5, 4))
    for parameter in layer.parameters():
        parameter.grad = torch.zeros_like(parameter)
    torch.manual_seed(0)
    x_grad = layer.trace(x)[1](grad)

    torch.manual_seed(0)
    inputs = [x.requires_grad_(), *layer.requires_grad_().parameters()]
    expected = torch.autograd.grad(layer(x), inputs, grad)
    torch.testing.assert_close([x_grad, *(parameter.grad for parameter in layer.parameters())], list(expected))
