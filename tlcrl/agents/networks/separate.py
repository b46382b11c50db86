"""Networks with weights of its own for each signal, computed for all signals in one product.

They map [batch, signals, frames, ...] to [batch, signals, heads, actions]. A signal's heads share all but the last
layer. Weights start with a variance of `gain` over the layer's inputs.
"""

import math
from itertools import pairwise

import torch
from pydantic import InstanceOf, validate_call
from torch import Tensor, nn

from tlcrl.agents.networks.layers import dense_or_noisy
from tlcrl.config.schema import CHECKS, Count, Positive
from tlcrl.errors import UserError
from tlcrl.interface import Layout


class SeparateDense(nn.Module):
    """[signals, rows, inputs] to [signals, rows, outputs], with a ReLU.

    Its weight is the transpose of Dense's, which spares a wide layer a slow copy of its gradient in every update.
    """

    def __init__(self, signals: int, inputs: int, outputs: int, gain: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(signals, inputs, outputs) * math.sqrt(gain / inputs))
        self.bias = nn.Parameter(torch.zeros(signals, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight).relu_()


class SeparateMlp(nn.Module):
    @validate_call(config=CHECKS)
    def __init__(
        self,
        *,
        shape: tuple[int, ...],
        actions: int,
        heads: int,
        layout: InstanceOf[Layout],
        hidden: tuple[Count, ...],
        gain: Positive,
        noise: Positive | None = None,
    ) -> None:
        super().__init__()
        self.signals, self.outputs = len(layout.signals), (heads, actions)
        widths = (math.prod(shape), *hidden)
        self.hidden = nn.Sequential(*(SeparateDense(self.signals, *pair, gain) for pair in pairwise(widths)))
        self.last = dense_or_noisy(noise)(widths[-1], heads * actions, heads=self.signals, gain=gain)

    def silence(self) -> None:
        nn.init.zeros_(self.last.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self._values(x.flatten(2).transpose(0, 1))

    def _values(self, by_signal: Tensor) -> Tensor:
        """From [signals, batch, features]."""
        return self.last(self.hidden(by_signal)).unflatten(2, self.outputs).transpose(0, 1)


class SeparateConv(SeparateMlp):
    """IDQN's: unpadded 2 by 2 filters on a frame's rows and columns, and then the dense layers."""

    patches: Tensor  # the cells of a flattened observation, patch by patch

    @validate_call(config=CHECKS)
    def __init__(
        self,
        *,
        shape: tuple[int, ...],
        actions: int,
        heads: int,
        layout: InstanceOf[Layout],
        filters: Count,
        hidden: tuple[Count, ...],
        gain: Positive,
        noise: Positive | None = None,
    ) -> None:
        if len(shape) != 3 or min(shape[1:]) < 2:
            raise UserError(f"network=separate_conv needs frames with rows and columns, not {shape[1:]}")
        frames, rows, columns = shape
        features = (rows - 1, columns - 1, filters)
        super().__init__(
            shape=features, actions=actions, heads=heads, layout=layout, hidden=hidden, gain=gain, noise=noise
        )
        self.filters = SeparateDense(self.signals, 4 * frames, filters, gain)
        cells = torch.arange(math.prod(shape)).view(shape)
        self.register_buffer("patches", cells.unfold(1, 2, 1).unfold(2, 2, 1).movedim(0, 2).flatten(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        patches = x.flatten(2).transpose(0, 1).index_select(2, self.patches)
        return self._values(self.filters(patches.view(self.signals, -1, 4 * x.shape[2])).view(self.signals, len(x), -1))
