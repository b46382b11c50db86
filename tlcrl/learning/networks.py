"""Q-networks: from observations [batch, frames, *shape] to values [batch, heads, actions].

Any nn.Module that takes `shape` (frames first), `actions` and `heads` can stand in for these.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from pydantic import validate_call
from torch import Tensor

from tlcrl.errors import UserError
from tlcrl.interface import MOVEMENT_FEATURES
from tlcrl.learning.layers import Dense, Fan, Layer, NoisyDense, Norm, Relu, Stack, Traced
from tlcrl.learning.storage import Observation, dense
from tlcrl.schema import CHECKS, Count, Positive

_checked_arguments = validate_call(config=CHECKS)
_MNIH = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # channels, kernel and stride
_SMALLEST_BOX = 36


class Heads(Stack):
    """K separate MLPs on the same input: [rows, inputs] to [K, rows, outputs], or [rows, outputs] if K is 1."""

    def __init__(
        self, widths: Sequence[int], heads: int, *, layer_norm: bool, noise: float | None, first: bool = False
    ) -> None:
        linear: Any = Dense if noise is None else functools.partial(NoisyDense, noise=noise)
        gains = [2.0] * (len(widths) - 2) + [1.0]
        # The heads' first layers read the same input, so they are one wide product.
        layers = [
            linear(widths[0], heads * widths[1], gain=gains[0], first=first),
            *([Fan(heads)] if heads > 1 else []),
        ]
        for inputs, outputs, gain in zip(widths[1:], widths[2:], gains[1:], strict=False):
            layers += [*([Norm()] if layer_norm else []), Relu(), linear(inputs, outputs, heads=heads, gain=gain)]
        super().__init__(layers)


class Network(Layer):
    heads: Heads

    def silence(self) -> None:
        """Make every value zero, so that a reused Q-function starts out unchanged."""
        output = [layer for layer in self.heads.layers if isinstance(layer, Dense)][-1]
        output.weight.zero_()


def _duel(streams: Tensor, shares: Tensor | float) -> Traced:
    """Q = V + A - mean(A), from an advantage and a vote on V per action: [batch, heads, actions, 2].

    `shares` weighs the actions in the means, so that padding has no say.
    """
    advantage, value = streams.unbind(-1)

    def backward(grad: Tensor) -> Tensor:
        spread = grad.sum(-1, keepdim=True) * (shares if isinstance(shares, float) else shares[: len(grad)])
        return torch.stack(torch.broadcast_tensors(grad - spread, spread), -1)

    return advantage + ((value - advantage) * shares).sum(-1, keepdim=True), backward


def _values(heads: Heads, x: Tensor, batch: int, count: int, shares: Tensor | float | None) -> Traced:
    """Run the heads, and arrange their output as [batch, heads, actions]. With `shares` they are dueling."""
    y, heads_backward = heads.trace(x)
    width = y.shape[-1]
    q = y.view(batch, 1, -1) if count == 1 else y.reshape(count, batch, -1).transpose(0, 1)
    duel_backward = None
    if shares is not None:
        q, duel_backward = _duel(q.unflatten(-1, (-1, 2)), shares)

    def backward(grad: Tensor) -> Tensor:
        grad = duel_backward(grad) if duel_backward else grad
        return heads_backward(grad.reshape(-1, width) if count == 1 else grad.transpose(0, 1).reshape(count, -1, width))

    return q, backward


class MlpNetwork(Network):
    """Each head is an MLP of its own on the flattened frames."""

    @_checked_arguments
    def __init__(
        self,
        *,
        shape: tuple[int, ...],
        actions: int,
        heads: int,
        hidden: tuple[Count, ...],
        dueling: bool,
        layer_norm: bool,
        noise: Positive | None = None,
    ) -> None:
        super().__init__()
        self.trunk, features = self._make_trunk(shape)
        widths = (features, *hidden, actions * (1 + dueling))
        self.heads = Heads(widths, heads, layer_norm=layer_norm, noise=noise, first=self.trunk is None)
        self._parts = self.trunk, self.heads, heads, 1 / actions if dueling else None

    def _make_trunk(self, shape: tuple[int, ...]) -> tuple[Stack | None, int]:
        return None, math.prod(shape)

    def trace(self, x: Observation) -> Traced:
        trunk, heads, count, shares = self._parts
        batch = x.shape[0]
        if trunk is None:
            return _values(heads, dense(x).reshape(batch, -1), batch, count, shares)
        features, trunk_backward = trunk.trace(x)
        q, backward = _values(heads, features.reshape(batch, -1), batch, count, shares)
        return q, lambda grad: trunk_backward(backward(grad).view(-1, *features.shape[1:]))


class ConvNetwork(MlpNetwork):
    """The convolutions of Mnih et al. (2015), shared by the heads."""

    def _make_trunk(self, shape: tuple[int, ...]) -> tuple[Stack | None, int]:
        from tlcrl.learning.convolution import Conv, FrameConv  # spares the other networks SciPy's import

        if len(shape) != 3:
            raise UserError(f"network=conv needs frames with a height and a width, not {shape[1:]}. Try network=mlp.")
        channels, height, width = shape
        if min(height, width) < _SMALLEST_BOX:
            raise UserError(f"env.box={min(height, width)}: the convolutions need at least {_SMALLEST_BOX} cells")
        layers: list[Layer] = []
        for outputs, kernel, stride in _MNIH:
            conv = (Conv if layers else FrameConv)(channels, outputs, kernel, stride)
            layers += [conv, Relu(axis=0)]
            channels, height, width = outputs, conv.side(height), conv.side(width)
        return Stack(layers), channels * height * width


class MovementNetwork(Network):
    """Values each green from the movements that it would stop, permit and protect. Its weights fit any junction.

    One encoder serves all movements. Their codes are summed by their light in a green, and the heads value those sums.
    """

    fits_any_junction = True

    @_checked_arguments
    def __init__(
        self,
        *,
        shape: tuple[int, ...],
        actions: int,
        heads: int,
        encoder: tuple[Count, ...],
        hidden: tuple[Count, ...],
        dueling: bool,
        layer_norm: bool,
        noise: Positive | None = None,
    ) -> None:
        super().__init__()
        if len(shape) != 3 or shape[2] != MOVEMENT_FEATURES + 3 * actions:
            raise UserError("network=movement needs abstraction=movement")
        widths = (shape[0] * MOVEMENT_FEATURES, *encoder)
        self.encoder = Stack(
            layer
            for depth in range(len(encoder))
            for layer in (Dense(widths[depth], widths[depth + 1], first=depth == 0), Relu())
        )
        self.heads = Heads((3 * widths[-1], *hidden, 1 + dueling), heads, layer_norm=layer_norm, noise=noise)
        self._parts = self.encoder, self.heads, heads, dueling

    def trace(self, x: Tensor) -> Traced:
        encoder, heads, count, dueling = self._parts
        batch, _, movements, _ = x.shape
        lights = x[:, -1, :, MOVEMENT_FEATURES:].contiguous()  # [batch, movements, greens * 3]
        greens = lights.shape[-1] // 3
        codes, encoder_backward = encoder.trace(
            x[..., :MOVEMENT_FEATURES].transpose(1, 2).reshape(batch * movements, -1)
        )
        sums = torch.bmm(lights.mT, codes.view(batch, movements, -1))
        shares = None
        if dueling:
            exists = lights[:, :1].view(batch, 1, greens, 3).sum(-1)
            shares = exists / exists.sum(-1, keepdim=True)
        q, heads_backward = _values(heads, sums.view(batch * greens, -1), batch, count, shares)

        def backward(grad: Tensor) -> None:
            rows = len(grad)
            encoder_backward(torch.bmm(lights[:rows], heads_backward(grad).view(rows, greens * 3, -1)).flatten(0, 1))

        return q, backward
