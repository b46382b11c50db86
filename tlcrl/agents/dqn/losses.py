"""Losses on the temporal-difference error. A loss needs only `__call__`; `slope` spares it autograd."""

from typing import Any

import torch
from torch import Tensor

from tlcrl.config.schema import Positive, checked


@checked
class Squared:
    def __call__(self, error: Tensor) -> Tensor:
        return error.square() / 2

    def slope(self, error: Tensor) -> Tensor:
        return error


@checked
class Huber:
    delta: Positive

    def __call__(self, error: Tensor) -> Tensor:
        return torch.nn.functional.huber_loss(error, torch.zeros_like(error), reduction="none", delta=self.delta)

    def slope(self, error: Tensor) -> Tensor:
        return error.clamp(-self.delta, self.delta)


def slope_of(loss: Any) -> Any:
    """The derivative of an element-wise loss."""

    def by_autograd(error: Tensor) -> Tensor:
        error = error.detach().requires_grad_()
        return torch.autograd.grad(loss(error).sum(), error)[0]

    return getattr(loss, "slope", by_autograd)
