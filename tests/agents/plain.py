"""A plain PyTorch learner, written for reading, that the fast one has to match."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

from tlcrl.agents.networks.layers import Conv, Dense
from tlcrl.interface import MOVEMENT_FEATURES


def linear(weight, bias):
    layer = nn.Linear(*reversed(weight.shape))
    layer.load_state_dict({"weight": weight, "bias": bias.reshape(-1)})
    return layer


def mlps(fast, heads, layer_norm, take):
    """The fast heads, whose first layers are side by side in one matrix, as one MLP each."""
    first, *rest = (layer for layer in fast.modules() if isinstance(layer, Dense))
    result = nn.ModuleList()
    for head in range(heads):
        mlp = nn.Sequential(linear(take(first.weight).chunk(heads)[head], take(first.bias).chunk(heads)[head]))
        for layer in rest:
            if layer_norm:
                mlp.append(nn.LayerNorm(mlp[-1].out_features, elementwise_affine=False))
            mlp.extend([nn.ReLU(), of_head(layer, head, heads, take)])
        result.append(mlp)
    return result


def of_head(layer, head, heads, take):
    weight, bias = take(layer.weight), take(layer.bias)
    return linear(weight[head], bias[head]) if heads > 1 else linear(weight, bias)


def shared_layers(fast, take):
    result = nn.Sequential()
    for layer in fast.modules() if fast else ():
        if isinstance(layer, Conv):
            kernel, _, inputs, outputs = layer.weight.shape
            conv = nn.Conv2d(inputs, outputs, kernel, layer.stride)
            conv.load_state_dict({"weight": take(layer.weight).permute(3, 2, 0, 1), "bias": take(layer.bias)})
            result.extend([conv, nn.ReLU()])
        elif isinstance(layer, Dense):
            result.extend([linear(take(layer.weight), take(layer.bias)), nn.ReLU()])
    return result


class PlainFlat(nn.Module):
    def __init__(self, fast, heads, keys, take):
        super().__init__()
        self.trunk, self.heads = shared_layers(fast.trunk, take), mlps(fast.heads, heads, keys["layer_norm"], take)
        self.dueling = keys["dueling"]

    def forward(self, x):
        features = (self.trunk(x).permute(0, 2, 3, 1) if len(self.trunk) else x).flatten(1)
        q = torch.stack([head(features) for head in self.heads], dim=1).unsqueeze(2)
        return q[..., -1:] + q[..., :-1] - q[..., :-1].mean(-1, keepdim=True) if self.dueling else q


class PlainMovement(nn.Module):
    def __init__(self, fast, heads, keys, take):
        super().__init__()
        self.encoder = shared_layers(fast.encoder, take)
        self.context, self.by_light = (
            mlps(fast.context, heads, keys["layer_norm"], take),
            mlps(fast.by_light, heads, False, take),
        )
        self.output = nn.ModuleList(of_head(fast.heads[-1], head, heads, take) for head in range(heads))

    def forward(self, x):
        codes = self.encoder(torch.cat(x[..., :MOVEMENT_FEATURES].unbind(1), dim=-1))
        lights = x[:, -1, :, MOVEMENT_FEATURES:].unflatten(-1, (-1, 3))  # [batch, movement, green, light]
        sums = torch.einsum("bmgl,bmh->bglh", lights, codes).flatten(2)
        values = []
        for context, by_light, output in zip(self.context, self.by_light, self.output, strict=True):
            own = torch.einsum("bmgl,bmlh->bmgh", lights, by_light(codes).unflatten(-1, (3, -1)))
            values.append(output(F.relu(own + context(sums)[:, None]))[..., 0] * lights.sum(-1))
        return torch.stack(values, dim=1)


class PlainJoint(nn.Module):
    def __init__(self, fast, take):
        super().__init__()
        self.weight, self.hears = nn.Parameter(take(fast.weight).detach().clone()), fast.hears.double()

    def forward(self, x):
        times = x.flatten(1).split(len(self.hears))
        values = [torch.einsum("ni,niha->nha", x + self.hears @ x, self.weight) for x in times]
        return torch.cat(values).unsqueeze(2)


def plain_network(fast, heads, keys, take=lambda parameter: parameter):
    """Standard layers in float64, with the weights of a fast network or its gradients."""
    if "Neighbourly" in keys["_target_"]:
        return PlainJoint(fast.module, take).double()
    return (PlainMovement if keys["name"] == "movement" else PlainFlat)(fast.module, heads, keys, take).double()


class PlainLearner:
    def __init__(self, network, frozen, settings):
        """`frozen` is a function from a batch of states to the fixed part of Q."""
        self.online, self.target, self.frozen = network, copy.deepcopy(network), frozen
        self.agent, self.loss = settings.agent, settings.config["loss"]["name"]
        self.optimiser = torch.optim.SGD(network.parameters(), lr=self.agent.lr)

    def copy_target(self):
        self.target.load_state_dict(self.online.state_dict())

    def update(self, state, action, reward, discount, next_state, next_legal, mask, importance):
        """`reward` is [batch, parts]."""
        rows = torch.arange(len(state))
        q = self.online(state) + self.frozen(state)
        with torch.no_grad():
            next_online = self.online(next_state) + self.frozen(next_state)
            next_target = self.target(next_state) + self.frozen(next_state)

        losses = []
        for head in range(q.shape[1]):
            chooser = next_online if self.agent.double else next_target
            best = chooser[:, head].sum(1).masked_fill(~next_legal, -torch.inf).argmax(1)
            target = reward + discount[:, None] * next_target[rows, head, :, best]
            value = q[rows, head, :, action]
            each = F.huber_loss(value, target, reduction="none") if self.loss == "huber" else (value - target) ** 2 / 2
            losses.append((each.sum(1) * importance * mask[:, head]).sum() / max(mask[:, head].sum(), 1))

        self.optimiser.zero_grad()
        torch.stack(losses).mean().backward()
        if self.agent.max_grad_norm:
            nn.utils.clip_grad_norm_(self.online.parameters(), self.agent.max_grad_norm)
        self.optimiser.step()
