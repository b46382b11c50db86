"""Networks from observations [batch, frames, *shape] to a score for each action, [batch, heads, actions].

Any nn.Module that takes `shape` (frames first), `actions` and `heads` can stand in for these.
"""

import functools
import math
from collections.abc import Sequence
from typing import Annotated, Any

import torch
from pydantic import Field, validate_call
from torch import Tensor, nn

from tlcrl.agents.networks.layers import Conv, Dense, Fan, FrameConvs, NoisyDense
from tlcrl.config.schema import CHECKS, Count, Positive
from tlcrl.errors import UserError
from tlcrl.interface import MOVEMENT_FEATURES

_checked_arguments = validate_call(config=CHECKS)
_MNIH = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # channels, kernel and stride
_SMALLEST_BOX = 36


def _linear_layer(noise: float | None) -> Any:
    return Dense if noise is None else functools.partial(NoisyDense, noise=noise)


def separate_mlps(widths: Sequence[int], heads: int, *, layer_norm: bool, noise: float | None) -> nn.Sequential:
    """One for each head, on the same input: [rows, inputs] to [heads, rows, outputs], or [rows, outputs] for one."""
    linear = _linear_layer(noise)
    gains = [2.0] * (len(widths) - 2) + [1.0]
    # The heads' first layers read the same input, so they are one wide product.
    layers = nn.Sequential(linear(widths[0], heads * widths[1], gain=gains[0]), *([Fan(heads)] if heads > 1 else []))
    for inputs, outputs, gain in zip(widths[1:], widths[2:], gains[1:], strict=False):
        if layer_norm:
            layers.append(nn.LayerNorm(inputs, elementwise_affine=False))
        # On the heads' strided view, a ReLU would take several times as long.
        layers.insert(len(layers) - isinstance(layers[-1], Fan), nn.ReLU(inplace=True))
        layers.append(linear(inputs, outputs, heads=heads, gain=gain))
    return layers


class Network(nn.Module):
    heads: nn.Sequential

    def silence(self) -> None:
        """Make every score zero, so that a reused Q-function starts out unchanged and a new policy undecided."""
        nn.init.zeros_([layer for layer in self.heads if isinstance(layer, Dense)][-1].weight)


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
        self.heads = separate_mlps((features, *hidden, actions + dueling), heads, layer_norm=layer_norm, noise=noise)
        self.dueling = dueling

    def _make_trunk(self, shape: tuple[int, ...]) -> tuple[nn.Module | None, int]:
        return None, math.prod(shape)

    def forward(self, x: Tensor) -> Tensor:
        y = self.heads((x if self.trunk is None else self.trunk(x)).flatten(1))
        y = y.unsqueeze(1) if y.ndim == 2 else y.transpose(0, 1)
        if not self.dueling:
            return y
        advantage, value = y[..., :-1], y[..., -1:]
        return value + advantage - advantage.mean(-1, keepdim=True)


class ConvNetwork(MlpNetwork):
    """The convolutions of Mnih et al. (2015), shared by the heads."""

    def _make_trunk(self, shape: tuple[int, ...]) -> tuple[nn.Module | None, int]:
        if len(shape) != 3:
            raise UserError(f"network=conv needs frames with a height and a width, not {shape[1:]}. Try network=mlp.")
        channels, height, width = shape
        if min(height, width) < _SMALLEST_BOX:
            raise UserError(f"env.box={min(height, width)}: the convolutions need at least {_SMALLEST_BOX} cells")
        for _, kernel, stride in _MNIH:
            height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
        inputs = (channels, _MNIH[0][0], _MNIH[1][0])
        third, second, first = (Conv(inputs[depth], *_MNIH[depth]) for depth in (2, 1, 0))
        return FrameConvs([first, second, third]), _MNIH[-1][0] * height * width


class MovementNetwork(Network):
    """Scores each green for each movement, with weights that fit any junction: [batch, heads, movements, greens].

    One encoder gives every movement a code. For a green, the codes are summed by their light in it: stop, permissive
    or protected. A movement's part of the green's score follows from these sums, its own code and its own light.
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
        if len(shape) != 3 or shape[2] < MOVEMENT_FEATURES + 3 * actions:
            raise UserError("network=movement needs abstraction=movement")
        self.parts, self._features = shape[1], shape[2] - 3 * actions
        self.encoder = nn.Sequential()
        for inputs, outputs in zip((shape[0] * self._features, *encoder), encoder, strict=False):
            self.encoder.extend([Dense(inputs, outputs), nn.ReLU(inplace=True)])
        code = encoder[-1]
        self.context = separate_mlps((3 * code, *hidden, code), heads, layer_norm=layer_norm, noise=noise)
        self.by_light = separate_mlps((code, 3 * code), heads, layer_norm=False, noise=noise)
        self.heads = nn.Sequential(nn.ReLU(), _linear_layer(noise)(code, 1, heads=heads, gain=1.0))
        self._head_count = heads

    def shares(self, x: Tensor) -> Tensor:
        """[batch, 1, parts, 1]: even shares of a value that is not split by movement; none for padding."""
        exists = x[:, -1:, :, self._features : self._features + 3].sum(-1, keepdim=True)
        return exists / exists.sum(2, keepdim=True).clamp(min=1)

    def forward(self, x: Tensor) -> Tensor:
        (batch, _, movements, _), count = x.shape, self._head_count
        lights = x[:, -1, :, self._features :].contiguous()  # [batch, movements, greens * 3]
        greens = lights.shape[-1] // 3
        stop, permissive, protected = lights.view(-1, greens, 3).unbind(-1)
        exists = (stop + permissive + protected).view(batch, 1, movements, greens)
        # For each movement and green, the row of `by_light`'s output that belongs to its light.
        firsts = torch.arange(0, 3 * count * batch * movements, 3, device=x.device).view(count, -1, 1)
        picks = (permissive.add(protected, alpha=2).long() + firsts).view(-1)

        codes = self.encoder(x[..., : self._features].transpose(1, 2).reshape(batch * movements, -1))
        width = codes.shape[1]
        sums = torch.bmm(lights.mT, codes.view(batch, movements, width))
        shared = self.context(sums.view(batch * greens, -1)).reshape(count, batch, 1, -1)
        own = self.by_light(codes).reshape(-1, width).index_select(0, picks).view(count, batch, movements, -1)
        y = self.heads((own + shared).view((count, -1, width) if count > 1 else (-1, width)))
        return y.view(count, batch, movements, greens).transpose(0, 1) * exists
