import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tlcrl.agents.dqn.exploration import Choice, EpsilonDecay
from tlcrl.agents.networks.attention import NeighbourAttention
from tlcrl.agents.networks.frap import Frap
from tlcrl.agents.networks.separate import SeparateConv
from tlcrl.interface import Layout


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def in_a_row(*places):
    positions = np.array([(x, 0) for x in places], float)
    return replace(Layout.alone(3), signals=tuple(map(str, places)), positions=positions)


def test_each_signal_has_a_convolutional_network_of_its_own():
    network = SeparateConv(shape=(2, 4, 5), actions=3, heads=1, layout=in_a_row(0, 1), filters=6, hidden=(7,), gain=1)
    x = torch.randn(3, 2, 2, 4, 5)
    for signal in range(2):
        filtered = F.conv2d(x[:, signal], network.filters.weight[signal].T.reshape(6, 2, 2, 2)).relu()
        hidden = (filtered.permute(0, 2, 3, 1).flatten(1) @ network.hidden[0].weight[signal]).relu()
        torch.testing.assert_close(network(x)[:, signal, 0], hidden @ network.last.weight[signal].T)


def test_frap_is_the_sum_over_pairs_of_greens_and_ignores_padding():
    greens = [{0, 1}, {1, 2}, {3}]
    network, x = Frap(shape=(1, 5, 6), actions=4, heads=1, turn_width=16, pair_width=20), torch.zeros(1, 1, 5, 6)
    x[0, 0, :4, 0], x[0, 0, :2, 1], x[0, 0, :, 5] = torch.tensor([3.0, -1, 0, 7]), 1, -1
    for green, turns in enumerate(greens):
        x[0, 0, list(turns), 2 + green] = 1

    def code(turn):
        pressure, now = network.pressure(x[0, 0, turn, :1]), network.green_now[int(x[0, 0, turn, 1])]
        return network.turn(torch.cat([pressure.sigmoid(), now.sigmoid()])).relu()

    expected = torch.zeros(3)
    for own, rival in itertools.permutations(range(3), 2):
        pair = network.pair(torch.cat([sum(map(code, greens[own])), sum(map(code, greens[rival]))])).relu()
        relation = network.relation(network.overlap[int(bool(greens[own] & greens[rival]))].relu()).relu()
        expected[own] += network.heads(pair * relation)[0]
    torch.testing.assert_close(network(x)[0, 0, :3], expected)


def test_a_signal_attends_to_itself_and_its_nearest_alone():
    keys = {"encoder": (8,), "neighbours": 1, "attention_heads": 2, "width": 8, "spread": 0.5}
    network = NeighbourAttention(shape=(1, 4), actions=3, heads=2, layout=in_a_row(0, 10, 15, 100), **keys)
    effects = torch.autograd.functional.jacobian(lambda x: network(x)[0].sum((1, 2)), torch.rand(1, 4, 1, 4))
    heard = effects[:, 0].abs().sum((2, 3)) > 0
    assert heard.int().tolist() == [[1, 1, 0, 0], [0, 1, 1, 0], [0, 1, 1, 0], [0, 0, 1, 1]]


@pytest.mark.parametrize(("together", "all_greedy"), [(True, 0.6), (False, 0.0)])
def test_epsilon_decays_by_rounds_and_can_be_drawn_once_for_all_signals(together, all_greedy):
    rule, rng = EpsilonDecay(start=0.8, end=0.2, factor=0.5, steps=10, together=together), np.random.default_rng(0)
    assert [rule.epsilon(step) for step in (0, 9, 10, 30)] == [0.8, 0.8, 0.4, 0.2]
    choice = Choice(np.tile([1.0, 0, 0, 0], (40, 1, 1)), np.ones((40, 4), bool), 0, 10, rng)
    assert np.mean([not rule.choose(choice).any() for _ in range(500)]) == pytest.approx(all_greedy, abs=0.06)
