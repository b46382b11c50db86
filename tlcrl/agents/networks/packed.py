"""The movement network for batches that are mostly padding."""

import numpy as np
import torch
from torch import Tensor

from tlcrl.agents.networks.architectures import MovementNetwork


class PackedNetwork(MovementNetwork):
    """The same function of the same weights, computed only for the movements and greens that exist.

    Junctions of many sizes are padded to the largest, which would otherwise take several times as long.
    """

    compiles = False  # its shapes depend on the batch

    def forward(self, x: Tensor) -> Tensor:
        (batch, _, movements, _), count = x.shape, self._head_count
        lights = x[:, -1, :, self._features :].detach().cpu().numpy().reshape(batch * movements, -1)
        greens = lights.shape[1] // 3
        rows = (lights[:, 0] + lights[:, 1] + lights[:, 2]).nonzero()[0]
        # A pair is a movement in one green.
        row, cell = np.divmod(np.flatnonzero(lights[rows] > 0), 3 * greens)
        green, light = np.divmod(cell, 3)
        stages, stage = np.unique(rows[row] // movements * greens + green, return_inverse=True)
        indices = rows, row, stage, stage * 3 + light, row * 3 + light, rows[row] * greens + green
        kept, of_row, of_stage, by_stage, by_row, places = (torch.from_numpy(each).to(x.device) for each in indices)

        inputs = x.transpose(1, 2).flatten(0, 1).index_select(0, kept)[..., : self._features]
        codes = self.encoder(inputs.flatten(1))
        width = codes.shape[1]
        sums = codes.new_zeros(3 * len(stages), width).index_add(0, by_stage, codes.index_select(0, of_row))
        shared = self.context(sums.view(-1, 3 * width)).reshape(count * len(stages), width)
        own = self.by_light(codes).reshape(count * 3 * len(rows), width)
        if count > 1:
            heads = torch.arange(count, device=x.device)[:, None]
            of_stage, by_row = (of_stage + heads * len(stages)).view(-1), (by_row + heads * 3 * len(rows)).view(-1)
        hidden = own.index_select(0, by_row) + shared.index_select(0, of_stage)
        y = self.heads(hidden.view(count, len(row), width) if count > 1 else hidden).view(count, len(row))
        scores = y.new_zeros(count, batch * movements * greens).index_copy(1, places, y)
        return scores.view(count, batch, movements, greens).transpose(0, 1)
