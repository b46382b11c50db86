"""Our networks and layers are ordinary modules."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.agents.made_up import JOINT, VIEWS, episode, feed, learner_for
from tlcrl.agents.networks.architectures import ConvNetwork, MovementNetwork
from tlcrl.agents.networks.layers import Conv, Dense, FrameConvs, NoisyDense
from tlcrl.agents.networks.packed import PackedNetwork
from tlcrl.errors import UserError

TRAINING = ("agent.learning_starts=5", "agent.train_every=1")


class Mixed(nn.Sequential):
    def __init__(self, shape, actions, heads, **_):
        convolutions = FrameConvs([Conv(shape[0], 32, 8, 4), Conv(32, 32, 4, 4)])
        rest = Dense(2 * 3 * 32, 8), nn.BatchNorm1d(8), NoisyDense(8, heads * actions, noise=0.5)
        super().__init__(convolutions, nn.Flatten(), *rest, nn.Unflatten(1, (heads, actions)))


class Blind(ConvNetwork):
    def forward(self, x):
        return super().forward(x * 0)


class Flat(nn.Linear):
    def __init__(self, shape, actions, heads, **_):
        super().__init__(shape[-1], actions)


def own(network):
    return f"network._target_={__name__}.{network.__name__}"


def test_our_layers_train_inside_a_module_of_the_users_which_is_in_training_mode_only_for_the_loss():
    learner, _, env = learner_for("abstraction=matrix", own(Mixed), *TRAINING)
    module = learner.policy.network.module
    before = {name: weight.clone() for name, weight in module.state_dict().items()}
    feed(learner, [episode(np.random.default_rng(0), env.views, 12)])
    assert [name for name, weight in module.state_dict().items() if torch.equal(weight, before[name])] == []
    assert module[3].num_batches_tracked == learner.updates > 0


def test_an_overridden_forward_is_what_trains():
    learner, _, env = learner_for("abstraction=matrix", own(Blind), *TRAINING)
    module = learner.policy.network.module
    first, last = module.trunk[0].weight.clone(), module.heads[-1].bias.clone()
    feed(learner, [episode(np.random.default_rng(0), env.views, 12)])
    assert torch.equal(module.trunk[0].weight, first)
    assert not torch.equal(module.heads[-1].bias, last)


def test_the_frames_get_a_gradient_if_they_ask_for_one():
    network = ConvNetwork(
        shape=VIEWS["matrix"].stacked, actions=2, heads=1, hidden=[8], dueling=False, layer_norm=False
    )
    x = (torch.rand(4, *VIEWS["matrix"].stacked) < 0.01).float()
    values = network(x.requires_grad_())
    assert torch.autograd.grad(values.sum(), x)[0].any()
    torch.testing.assert_close(values, network(x.detach()))


@pytest.mark.parametrize(("network", "hears"), [((JOINT,), [True, True, False]), ((), [True, False, False])])
def test_only_a_network_that_takes_the_layout_sees_other_signals(network, hears):
    scorer = learner_for(*network, signals=3)[0].policy.network
    x = torch.rand(3, *VIEWS["queue"].stacked)
    changed = torch.cat([x[:1] + 1, x[1:]])
    assert (scorer(x) != scorer(changed)).flatten(1).any(1).tolist() == hears


def test_a_network_with_other_axes_is_refused():
    with pytest.raises(UserError, match=r"shape \(2, 4, 3\) for a batch of 2, not \[batch, heads, actions\]"):
        learner_for(own(Flat))


@pytest.mark.parametrize(("heads", "frames"), [(1, 1), (3, 2)])
def test_the_packed_network_has_the_movement_networks_scores_and_gradients(heads, frames):
    torch.manual_seed(0)
    keys = {"shape": (frames, 6, 30 + 3 * 4), "actions": 4, "heads": heads, "encoder": [8, 8], "hidden": [8]}
    plain, packed = (kind(**keys, layer_norm=True) for kind in (MovementNetwork, PackedNetwork))
    packed.load_state_dict(plain.state_dict())
    x = torch.zeros(4, *keys["shape"])
    for signal, (movements, greens) in enumerate([(6, 4), (2, 3), (0, 0), (5, 1)]):
        lights = nn.functional.one_hot(torch.randint(3, (movements, greens)), 3).flatten(1)
        x[signal, :, :movements, :30] = torch.randn(frames, movements, 30)
        x[signal, :, :movements, 30 : 30 + 3 * greens] = lights
    scores = [network(x) for network in (plain, packed)]
    assert scores[0].any()
    torch.testing.assert_close(*scores)
    gradients = (
        torch.autograd.grad(y.square().sum(), list(n.parameters()))
        for y, n in zip(scores, (plain, packed), strict=True)
    )
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)
