"""Q-networks: from observations [batch, frames, *shape] to values [batch, heads, parts, actions].

An action's value is the sum of its parts, each of which learns from its own part of the reward. Only the movement
network has more than one. Any nn.Module that takes `shape` (frames first), `actions` and `heads`, and gives
[batch, heads, actions], can stand in for these.
"""

import functools
import math
from collections.abc import Sequence
from typing import Annotated, Any

import torch
from pydantic import Field, validate_call
from torch import Tensor

from tlcrl.agents.dqn.storage import Observation, dense
from tlcrl.agents.networks.convolution import Conv
from tlcrl.agents.networks.layers import Dense, Fan, Layer, NoisyDense, Norm, Relu, Stack, Traced
from tlcrl.config.schema import CHECKS, Count, Positive
from tlcrl.errors import UserError
from tlcrl.interface import MOVEMENT_FEATURES

_checked_arguments = validate_call(config=CHECKS)
_MNIH = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # channels, kernel and stride
_SMALLEST_BOX = 36


def linear_layer(noise: float | None) -> Any:
    return Dense if noise is None else functools.partial(NoisyDense, noise=noise)


class Heads(Stack):
    """K separate MLPs on the same input: [rows, inputs] to [K, rows, outputs], or [rows, outputs] if K is 1."""

    def __init__(
        self, widths: Sequence[int], heads: int, *, layer_norm: bool, noise: float | None, first: bool = False
    ) -> None:
        linear = linear_layer(noise)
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
    heads: Stack

    def silence(self) -> None:
        """Make every value zero, so that a reused Q-function starts out unchanged."""
        output = [layer for layer in self.heads.layers if isinstance(layer, Dense)][-1]
        output.weight.zero_()


def _duel(streams: Tensor) -> Traced:
    """Q = V + A - mean(A), from the advantages and then the state's value along the last axis."""
    advantage, value = streams[..., :-1], streams[..., -1:]

    def backward(grad: Tensor) -> Tensor:
        return torch.cat([grad - grad.mean(-1, keepdim=True), grad.sum(-1, keepdim=True)], -1)

    return value + advantage - advantage.mean(-1, keepdim=True), backward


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
        widths = (features, *hidden, actions + dueling)
        self.heads = Heads(widths, heads, layer_norm=layer_norm, noise=noise, first=self.trunk is None)
        self._pieces = self.trunk, self.heads, heads, dueling

    def _make_trunk(self, shape: tuple[int, ...]) -> tuple[Stack | None, int]:
        return None, math.prod(shape)

    def trace(self, x: Observation) -> Traced:
        trunk, heads, count, dueling = self._pieces
        features, trunk_backward = (dense(x), None) if trunk is None else trunk.trace(x)
        y, heads_backward = heads.trace(features.flatten(1))
        width = y.shape[-1]
        q = y.view(-1, 1, 1, width) if count == 1 else y.transpose(0, 1).unsqueeze(2)
        q, duel_backward = _duel(q) if dueling else (q, None)

        def backward(grad: Tensor) -> None:
            grad = duel_backward(grad) if duel_backward else grad
            grad = heads_backward(grad.view(-1, width) if count == 1 else grad.squeeze(2).transpose(0, 1))
            if trunk_backward:
                trunk_backward(grad.view(-1, *features.shape[1:]))

        return q, backward


class ConvNetwork(MlpNetwork):
    """The convolutions of Mnih et al. (2015), shared by the heads."""

    def _make_trunk(self, shape: tuple[int, ...]) -> tuple[Stack | None, int]:
        from tlcrl.agents.networks.sparse_convolution import FrameConvs  # spares the other networks SciPy's import

        if len(shape) != 3:
            raise UserError(f"network=conv needs frames with a height and a width, not {shape[1:]}. Try network=mlp.")
        channels, height, width = shape
        if min(height, width) < _SMALLEST_BOX:
            raise UserError(f"env.box={min(height, width)}: the convolutions need at least {_SMALLEST_BOX} cells")
        for _, kernel, stride in _MNIH:
            height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
        features, layers = _MNIH[-1][0] * height * width, list[Conv]()
        # Built from the last layer back, so that none computes positions which the next would not look at.
        for depth, (outputs, kernel, stride) in reversed(list(enumerate(_MNIH))):
            inputs = _MNIH[depth - 1][0] if depth else channels
            layers.insert(0, Conv(inputs, outputs, kernel, stride, (height, width), first=not depth))
            height, width = (height - 1) * stride + kernel, (width - 1) * stride + kernel
        return Stack([FrameConvs(*layers[:2]), Relu(axis=0), layers[2], Relu(axis=0)]), features


class MovementNetwork(Network):
    """Values each green for each movement, with weights that fit any junction.

    One encoder gives every movement a code. For a green, the codes are summed by their light in it: stop, permissive
    or protected. A movement's part of the green's value follows from these sums, its own code and its own light.
    """

    fits_any_junction = True

    @_checked_arguments
    def __init__(
        self,
        *,
        shape: tuple[int, ...],
        actions: int,
        heads: int,
        encoder: Annotated[tuple[Count, ...], Field(min_length=1)],
        hidden: tuple[Count, ...],
        layer_norm: bool,
        noise: Positive | None = None,
    ) -> None:
        super().__init__()
        if len(shape) != 3 or shape[2] != MOVEMENT_FEATURES + 3 * actions:
            raise UserError("network=movement needs abstraction=movement")
        self.parts = shape[1]
        widths = (shape[0] * MOVEMENT_FEATURES, *encoder)
        self.encoder = Stack(
            layer
            for depth in range(len(encoder))
            for layer in (Dense(widths[depth], widths[depth + 1], first=depth == 0), Relu())
        )
        code, options = widths[-1], {"heads": heads, "noise": noise}
        self.context = Heads((3 * code, *hidden, code), layer_norm=layer_norm, **options)  # type: ignore[arg-type]
        self.by_light = Heads((code, 3 * code), layer_norm=False, **options)  # type: ignore[arg-type]
        self.heads = Stack([Relu(), linear_layer(noise)(code, 1, heads=heads, gain=1.0)])
        self._pieces = self.encoder, self.context, self.by_light, self.heads, heads, code

    def shares(self, x: Tensor) -> Tensor:
        """[batch, 1, parts, 1]: even shares of a value that is not split by movement; none for padding."""
        exists = x[:, -1:, :, MOVEMENT_FEATURES : MOVEMENT_FEATURES + 3].sum(-1, keepdim=True)
        return exists / exists.sum(2, keepdim=True)

    def trace(self, x: Tensor) -> Traced:
        encoder, context, by_light, output, count, width = self._pieces
        batch, _, movements, _ = x.shape
        lights = x[:, -1, :, MOVEMENT_FEATURES:].contiguous()  # [batch, movements, greens * 3]
        greens = lights.shape[-1] // 3
        stop, permissive, protected = lights.view(-1, greens, 3).unbind(-1)
        exists = (stop + permissive + protected).view(batch, movements, greens)
        # For each movement and green, the row of `by_light`'s output that belongs to its light.
        firsts = torch.arange(0, 3 * count * batch * movements, 3, device=x.device).view(count, -1, 1)
        picks = (permissive.add(protected, alpha=2).long() + firsts).view(-1)

        features = x[..., :MOVEMENT_FEATURES].transpose(1, 2).reshape(batch * movements, -1)
        codes, encoder_backward = encoder.trace(features)
        sums = torch.bmm(lights.mT, codes.view(batch, movements, width))
        shared, context_backward = context.trace(sums.view(batch * greens, -1))
        own, by_light_backward = by_light.trace(codes)
        mixed = own.reshape(-1, width).index_select(0, picks).view(count, -1, width)
        mixed.view(count, batch, movements, -1).add_(shared.reshape(count, batch, 1, -1))
        y, output_backward = output.trace(mixed.squeeze(0))

        def backward(grad: Tensor) -> None:
            rows = len(grad)
            grad = output_backward((grad.transpose(0, 1) * exists[:rows]).reshape(count, -1, 1).squeeze(0))
            grad = grad.view(count, rows * movements, greens, width)
            shared_grad = grad.view(count, rows, movements, -1).sum(2)
            sums_grad = context_backward(shared_grad.view(count, -1, width).squeeze(0))
            own_grad = torch.matmul(lights[:rows].view(-1, greens, 3).mT, grad)
            codes_grad = by_light_backward(own_grad.view(count, -1, 3 * width).squeeze(0))
            codes_grad.view(rows, movements, width).baddbmm_(lights[:rows], sums_grad.view(rows, -1, width))
            encoder_backward(codes_grad)

        return (y.view(count, batch, movements, greens) * exists).transpose(0, 1), backward
