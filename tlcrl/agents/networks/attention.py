"""CoLight's network (Wei et al., 2019): each signal attends to itself and to those that lie nearest."""

import math
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, InstanceOf, validate_call
from torch import Tensor, nn

from tlcrl.agents.networks.layers import Dense, dense_or_noisy
from tlcrl.config.schema import CHECKS, Count, Positive, Whole
from tlcrl.interface import Layout


class NeighbourAttention(nn.Module):
    """[batch, signals, frames, ...] to [batch, signals, heads, actions]. All signals share the weights.

    The `heads` of an ensemble share all but the last layer, and have nothing to do with the `attention_heads`.
    """

    far: Tensor

    @validate_call(config=CHECKS)
    def __init__(
        self,
        *,
        shape: tuple[int, ...],
        actions: int,
        heads: int,
        layout: InstanceOf[Layout],
        encoder: Annotated[tuple[Count, ...], Field(min_length=1)],
        neighbours: Whole,
        attention_heads: Count,
        width: Count,
        spread: Positive,
        noise: Positive | None = None,
    ) -> None:
        """Weights start with the standard deviation `spread`."""
        super().__init__()

        def layer(inputs: int, outputs: int, kind: Any = Dense) -> Any:
            return kind(inputs, outputs, gain=spread**2 * inputs)

        self.encoder = nn.Sequential()
        for inputs, outputs in zip((math.prod(shape), *encoder), encoder, strict=False):
            self.encoder.extend([layer(inputs, outputs), nn.ReLU(inplace=True)])
        self.project = layer(encoder[-1], 3 * attention_heads * width)
        self.merge, self.value = layer(width, width), layer(width, heads * actions, dense_or_noisy(noise))
        self._split, self._outputs = (3, attention_heads, width), (heads, actions)
        self.register_buffer("far", _far(layout.positions, neighbours), persistent=False)

    def silence(self) -> None:
        nn.init.zeros_(self.value.weight)

    def forward(self, x: Tensor) -> Tensor:
        projected = self.project(self.encoder(x.flatten(2))).relu().unflatten(2, self._split)
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # each [batch, attention heads, signals, width]
        heard = (query @ key.mT + self.far).softmax(3) @ value
        return self.value(self.merge(heard.mean(1)).relu()).unflatten(2, self._outputs)


def _far(positions: np.ndarray, neighbours: int) -> Tensor:
    """[signals, signals]: 0 for a signal itself and its nearest in a straight line, and -inf for all others."""
    distances = np.linalg.norm(positions[:, None] - positions, axis=2) - np.eye(len(positions))
    nearest = torch.from_numpy(distances.argsort(axis=1, kind="stable")[:, : neighbours + 1])
    return torch.full(distances.shape, -math.inf).scatter(1, nearest, 0.0)
