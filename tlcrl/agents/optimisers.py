"""The default optimiser. Any class of torch.optim can take its place."""

from collections.abc import Iterable
from typing import Annotated, Any

import torch
from pydantic import Field, validate_call
from torch import Tensor
from torch.optim.adam import adam

from tlcrl.config.schema import CHECKS, NonNegative, Positive, Share

_Decay = Annotated[Share, Field(lt=1)]


class Adam:
    """torch's fused Adam without its Optimizer class, which imports the compiler: a second and 160 MB a job."""

    @validate_call(config=CHECKS)
    def __init__(
        self,
        params: Iterable[Any],
        lr: NonNegative,
        betas: tuple[_Decay, _Decay] = (0.9, 0.999),
        eps: Positive = 1e-8,
        weight_decay: NonNegative = 0.0,
    ) -> None:
        """`weight_decay` is decoupled from the gradient, as in AdamW."""
        self._weights: list[Tensor] = list(params)
        self.param_groups: list[dict[str, Any]] = [{"params": self._weights, "lr": lr}]
        self.constants: dict[str, Any] = {
            "beta1": betas[0], "beta2": betas[1], "eps": eps, "weight_decay": weight_decay,
            "decoupled_weight_decay": weight_decay > 0, "amsgrad": False, "maximize": False,
        }  # fmt: skip
        for weight in self._weights:  # the fused kernel walks all its tensors in the order of memory
            weight.data = weight.data.contiguous()
        self._means, self._squares = ([torch.zeros_like(weight) for weight in self._weights] for _ in range(2))
        self._steps = [weight.new_zeros(()) for weight in self._weights]

    def zero_grad(self) -> None:
        for weight in self._weights:
            weight.grad = None

    def step(self) -> None:
        self.apply([weight.grad for weight in self._weights], self.param_groups[0]["lr"])

    def apply(self, gradients: Iterable[Tensor | None], lr: float | Tensor, divisor: Tensor | None = None) -> None:
        """A step along `gradients / divisor`."""
        pairs = zip(self._weights, gradients, strict=True)
        filled = [torch.zeros_like(weight) if gradient is None else gradient.contiguous() for weight, gradient in pairs]
        is_compiling = torch.compiler.is_compiling()  # the compiler fuses by itself, and with the gradients' last steps
        if is_compiling and divisor is not None:
            filled, divisor = [gradient / divisor for gradient in filled], None
        with torch.no_grad():
            kernel: Any = {"fused": not is_compiling, "foreach": False, "capturable": is_compiling}
            adam(
                self._weights,
                filled,
                self._means,
                self._squares,
                [],
                self._steps,
                lr=lr,
                grad_scale=divisor,
                **kernel,
                **self.constants,
            )

    def state_dict(self) -> dict[str, list[Tensor]]:
        return {"mean": self._means, "square": self._squares, "steps": self._steps}

    def load_state_dict(self, state: dict[str, list[Tensor]]) -> None:
        for name, tensors in self.state_dict().items():
            for tensor, saved in zip(tensors, state[name], strict=True):
                tensor.copy_(saved)
