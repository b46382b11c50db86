"""A plain PyTorch learner, written for reading, that the fast one has to match."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

from tlcrl.interface import MOVEMENT_FEATURES
from tlcrl.learning.convolution import Conv
from tlcrl.learning.layers import Dense


def linear(weight, bias):
    layer = nn.Linear(*weight.shape)
    layer.load_state_dict({"weight": weight.t(), "bias": bias.reshape(-1)})
    return layer


class PlainNetwork(nn.Module):
    """Standard layers, one MLP per head, with the weights of a fast network (or with its gradients)."""

    def __init__(self, fast, heads, keys, take=lambda parameter: parameter):
        super().__init__()
        self.dueling, self.movement = keys["dueling"], keys["name"] == "movement"
        self.trunk = nn.Sequential()
        for layer in (fast.encoder if self.movement else fast.trunk or nn.Module()).modules():
            if isinstance(layer, Conv):
                outputs, kernel, _, inputs = layer.weight.shape
                conv = nn.Conv2d(inputs, outputs, kernel, layer.stride)
                conv.load_state_dict({"weight": take(layer.weight).permute(0, 3, 1, 2), "bias": take(layer.bias)})
                self.trunk.extend([conv, nn.ReLU()])
            elif isinstance(layer, Dense):
                self.trunk.extend([linear(take(layer.weight), take(layer.bias)), nn.ReLU()])

        first, *rest = (layer for layer in fast.heads.modules() if isinstance(layer, Dense))
        self.heads = nn.ModuleList()
        for head in range(heads):
            mlp = nn.Sequential(linear(take(first.weight).chunk(heads, 1)[head], take(first.bias).chunk(heads)[head]))
            for layer in rest:
                if keys["layer_norm"]:
                    mlp.append(nn.LayerNorm(mlp[-1].out_features, elementwise_affine=False))
                weight, bias = take(layer.weight), take(layer.bias)
                mlp.extend([nn.ReLU(), linear(weight[head], bias[head]) if heads > 1 else linear(weight, bias)])
            self.heads.append(mlp)

    def forward(self, x):
        if self.movement:
            codes = self.trunk(torch.cat(x[..., :MOVEMENT_FEATURES].unbind(1), dim=-1))
            lights = x[:, -1, :, MOVEMENT_FEATURES:].unflatten(-1, (-1, 3))
            features = torch.einsum("bmgl,bmh->bglh", lights, codes).flatten(2)
        else:
            features = (self.trunk(x).permute(0, 2, 3, 1) if len(self.trunk) else x).flatten(1)
        q = torch.stack([head(features).flatten(1) for head in self.heads], dim=1)
        if not self.dueling:
            return q
        advantage, value = q[..., 0::2], q[..., 1::2]
        exists = (lights.sum((1, 3)) > 0).float()[:, None] if self.movement else torch.ones_like(value)
        return advantage + ((value - advantage) * exists).sum(-1, keepdim=True) / exists.sum(-1, keepdim=True)


class PlainLearner:
    def __init__(self, network, frozen, settings):
        """`frozen` is a function from a batch of states to the fixed part of Q."""
        self.online, self.target, self.frozen = network, copy.deepcopy(network), frozen
        self.agent, self.loss = settings.agent, settings.config["loss"]["name"]
        self.optimiser = torch.optim.Adam(network.parameters(), lr=self.agent.lr)

    def copy_target(self):
        self.target.load_state_dict(self.online.state_dict())

    def update(self, state, action, reward, discount, next_state, next_legal, mask, importance):
        rows = torch.arange(len(state))
        q = self.online(state) + self.frozen(state)
        with torch.no_grad():
            next_online = self.online(next_state) + self.frozen(next_state)
            next_target = self.target(next_state) + self.frozen(next_state)

        losses = []
        for head in range(q.shape[1]):
            chooser = next_online if self.agent.double else next_target
            best = chooser[:, head].masked_fill(~next_legal, -torch.inf).argmax(1)
            target = reward + discount * next_target[rows, head, best]
            value = q[rows, head, action]
            each = F.huber_loss(value, target, reduction="none") if self.loss == "huber" else (value - target) ** 2 / 2
            losses.append((each * importance * mask[:, head]).sum() / max(mask[:, head].sum(), 1))

        self.optimiser.zero_grad()
        torch.stack(losses).mean().backward()
        if self.agent.max_grad_norm:
            nn.utils.clip_grad_norm_(self.online.parameters(), self.agent.max_grad_norm)
        self.optimiser.step()
