"""One way to call any network, whether it sees signals one by one or all together."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tlcrl.agents.networks.architectures import ConvNetwork
from tlcrl.agents.networks.layers import NoisyDense
from tlcrl.agents.storage import Observations, dense
from tlcrl.errors import UserError
from tlcrl.interface import Task

_CONVOLUTION_WORK = 500  # multiplications per cell of a matrix, roughly


class Scorer(nn.Module):
    """From observations [rows, frames, ...] to scores [rows, heads, parts, actions]; a row is one signal at one time.

    An action's score is the sum of its parts, each of which learns from its own part of the reward. A network that
    takes the `layout` sees all signals together, so rows must come in whole groups of `group`, each in the layout's
    order. For all other networks, `group` is 1.
    """

    def __init__(self, network: Callable[..., nn.Module], env: Task, heads: int) -> None:
        """`network` is the config group of that name."""
        super().__init__()
        signals, actions = env.layout.legal.shape
        self.module = network(shape=env.views[0].stacked, actions=actions, heads=heads, layout=env.layout)
        self._is_joint = getattr(network, "takes_layout", False)
        self.group = signals if self._is_joint else 1
        self.parts: int = getattr(self.module, "parts", 1)
        self.shape = (heads, self.parts, actions)  # of a row's scores
        view, weights = env.views[0], sum(weight.numel() for weight in self.parameters())
        self.flops = 2 * (weights * self.parts + _CONVOLUTION_WORK * math.prod(view.shape) * view.sparse)  # for a row
        self._noisy = [layer for layer in self.modules() if isinstance(layer, NoisyDense)]
        self._has_modes = not all(map(_ignores_mode, self.modules()))
        self.eval()
        self._check(env.views[0].stacked)

    def ready(self, x: Observations) -> Any:
        """In the form that the network takes. Only our own convolutions get anything but a plain tensor."""
        return x if type(self.module) is ConvNetwork else dense(x)

    def forward(self, observations: Observations) -> Tensor:
        x = self.ready(observations)
        y = self.module(x.unflatten(0, (-1, self.group))).flatten(0, 1) if self._is_joint else self.module(x)
        return y if y.ndim == 4 else y.unsqueeze(2)

    def in_training(self, x: Observations) -> Tensor:
        """The scores that a loss is taken of. Dropout and the like are at work in this call alone."""
        if not self._has_modes:
            return self.forward(x)
        y = self.train().forward(x)
        self.eval()
        return y

    def shares(self, x: Tensor) -> Tensor | float:
        """How a value that has no parts is spread over this network's; it broadcasts against the scores."""
        shares = getattr(self.module, "shares", None)
        return shares(x) if shares else 1 / self.parts

    def silence(self) -> None:
        """Set all scores to zero, if the network knows how."""
        with torch.no_grad():
            getattr(self.module, "silence", lambda: None)()

    def shake(self) -> None:
        """Draw new noise for the layers that have any."""
        for layer in self._noisy:
            layer.shake()

    def calm(self) -> None:
        for layer in self._noisy:
            layer.calm()

    def _check(self, stacked: tuple[int, ...]) -> None:
        lead, (heads, parts, actions) = (2, self.group) if self._is_joint else (2,), self.shape
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            found = tuple(self.module(torch.zeros(*lead, *stacked)).shape)
        if found != (*lead, heads, parts, actions) and (parts > 1 or found != (*lead, heads, actions)):
            axes = "batch" + ", signals" * self._is_joint + ", heads" + ", parts" * (parts > 1)
            raise UserError(f"network: gave values of shape {found} for a batch of 2, not [{axes}, actions]")


def _ignores_mode(layer: nn.Module) -> bool:
    """Switching to training mode and back would add a tenth to a small network's update."""
    return type(layer) in (nn.Sequential, nn.ReLU, nn.LayerNorm) or type(layer).__module__.startswith(__package__)
