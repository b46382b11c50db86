"""FRAP (Zheng et al., 2019), the network of MPLight, for any number of turns and greens."""

import torch
from pydantic import validate_call
from torch import Tensor, nn

from tlcrl.agents.networks.architectures import Network, separate_mlps
from tlcrl.agents.networks.layers import Dense
from tlcrl.config.schema import CHECKS, Count, Positive
from tlcrl.errors import UserError

_EMBEDDING = 4
_GAIN = 1 / 3  # the variance of torch's own layers, which RESCO uses


class Frap(Network):
    """Greens compete in pairs. A green's value is the sum of its scores against each of the signal's other greens."""

    fits_any_junction = True

    @validate_call(config=CHECKS)
    def __init__(
        self,
        *,
        shape: tuple[int, ...],
        actions: int,
        heads: int,
        turn_width: Count,
        pair_width: Count,
        noise: Positive | None = None,
    ) -> None:
        super().__init__()
        if len(shape) != 3 or shape[2] != 2 + actions:
            raise UserError("network=frap needs abstraction=turn_pressure")
        self.pressure = Dense(shape[0], _EMBEDDING, gain=_GAIN)
        self.green_now, self.overlap = (nn.Parameter(torch.randn(2, _EMBEDDING)) for _ in range(2))
        self.turn = Dense(2 * _EMBEDDING, turn_width, gain=_GAIN)
        self.pair = Dense(2 * turn_width, pair_width, gain=_GAIN)
        self.relation = Dense(_EMBEDDING, pair_width, gain=_GAIN)
        self.heads = separate_mlps((pair_width, pair_width, 1), heads, layer_norm=False, noise=noise)

    def forward(self, x: Tensor) -> Tensor:
        """From [batch, frames, turns, 2 + greens], as abstraction=turn_pressure gives it."""
        table = x[:, -1, :, 2:].mT  # [batch, greens, turns]
        (batch, greens, _), serves, exists = table.shape, table.clamp(min=0), table[..., 0] >= 0
        inputs = torch.cat([self.pressure(x[..., 0].mT), _embedded(x[:, -1, :, 1], self.green_now)], dim=2)
        codes = serves @ self.turn(inputs.sigmoid()).relu()  # [batch, greens, turn width]

        own, rival = codes[:, :, None].expand(-1, -1, greens, -1), codes[:, None].expand(-1, greens, -1, -1)
        share_a_turn = (serves @ serves.mT).clamp(max=1)
        relation = _embedded(share_a_turn, self.relation(self.overlap.relu()).relu())
        pairs = self.pair(torch.cat([own, rival], dim=3)).relu() * relation
        scores = self.heads(pairs.flatten(0, 2)).reshape(-1, batch, greens, greens)
        is_rival = exists[:, None] & ~torch.eye(greens, dtype=torch.bool, device=x.device)
        return (scores * is_rival).sum(3).transpose(0, 1)


def _embedded(flags: Tensor, rows: Tensor) -> Tensor:
    """The first of the two rows for each 0, and the second for each 1."""
    return torch.lerp(rows[0], rows[1], flags[..., None])
