"""Losses on the temporal-difference error, element by element."""

import torch
from torch import Tensor

from tlcrl.config.schema import Positive, checked


@checked
class Squared:
    def __call__(self, error: Tensor) -> Tensor:
        return error.square() / 2


@checked
class Huber:
    delta: Positive

    def __call__(self, error: Tensor) -> Tensor:
        return torch.nn.functional.huber_loss(error, torch.zeros_like(error), reduction="none", delta=self.delta)
