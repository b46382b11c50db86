"""Adam on all parameters at once."""

from typing import Any

import torch
from torch import nn

_ALIGNMENT = 16  # floats in a cache line


class Adam:
    """Moves the network's trained parameters and their gradients into two flat tensors, for one fused call a step."""

    def __init__(self, parameters: list[nn.Parameter], max_grad_norm: float | None) -> None:
        sizes = [-(-parameter.numel() // _ALIGNMENT) * _ALIGNMENT for parameter in parameters]
        self.weights = parameters[0].new_zeros(sum(sizes))
        self._gradients, self._mean, self._square = (torch.zeros_like(self.weights) for _ in range(3))
        self._steps = torch.zeros((), device=self.weights.device)
        self._one = torch.ones_like(self._steps)
        self._max_grad_norm = max_grad_norm
        for parameter, weight, grad in zip(
            parameters, self.weights.split(sizes), self._gradients.split(sizes), strict=True
        ):
            parameter.data = weight[: parameter.numel()].view(parameter.shape).copy_(parameter.detach())
            parameter.grad = grad[: parameter.numel()].view(parameter.shape)

    def step(self, lr: float) -> None:
        excess = None
        if self._max_grad_norm is not None:
            square = torch.dot(self._gradients, self._gradients)
            if not square.is_cpu or square.item() > self._max_grad_norm**2:  # a GPU is not kept waiting to find out
                excess = square.sqrt_().div_(self._max_grad_norm).clamp_(min=1)
        self._steps.add_(self._one)
        # The moments of idle weights decay into denormal numbers, which some processors take 100 times longer over.
        torch.set_flush_denormal(True)
        torch._fused_adam_(
            [self.weights], [self._gradients], [self._mean], [self._square], [], [self._steps],
            lr=lr, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False,
            grad_scale=excess,
        )  # fmt: skip
        torch.set_flush_denormal(False)

    def state(self) -> dict[str, Any]:
        return {"mean": self._mean, "square": self._square, "steps": self._steps}

    def restore(self, state: dict[str, Any]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(state[name])
