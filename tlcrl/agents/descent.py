"""Gradient steps on a loss: by autograd at first, and compiled as a whole once a run has proved long."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tlcrl.agents.compiling import compiled, what_it_computes
from tlcrl.agents.networks.layers import recycle
from tlcrl.agents.optimisers import Adam


class Descent:
    """`objective` is a module that gives a loss and then any further tensors. `optimiser` is the config group.

    Compiled code rounds differently. So it takes over at a set update, `compile_after`, and a run's numbers depend
    neither on its budget nor on what is in the cache. From then on, all batches must have the same shapes.
    """

    def __init__(
        self,
        objective: nn.Module,
        optimiser: Callable[..., Any],
        max_grad_norm: float | None = None,
        compile_after: int | None = None,
    ) -> None:
        self.updates = 0
        self._objective, self._max_grad_norm = objective, max_grad_norm
        self._named: dict[str, Tensor] = {
            name: weight for name, weight in objective.named_parameters() if weight.requires_grad
        }
        self._weights = list(self._named.values())
        self._optimiser = optimiser(self._weights, lr=1.0)
        self._is_ours = isinstance(self._optimiser, Adam)
        gains = self._weights[0].is_cpu and all(getattr(part, "compiles", True) for part in objective.modules())
        self._compile_after = compile_after if gains else None
        self._compiled: dict[object, Callable[..., Any] | None] = {}
        self._lr = torch.zeros(())
        self._lr_value = self._lr.numpy()

    @property
    def is_compiled(self) -> bool:
        """Whether the next step is."""
        return self._compile_after is not None and self.updates >= self._compile_after

    def step(self, lr: float, *batch: Any) -> Sequence[Tensor]:
        """Gives what the objective gave for `batch` before the step."""
        # The moments of idle weights decay into denormal numbers, which some processors take 100 times longer over.
        torch.set_flush_denormal(True)
        try:
            outputs, gradients = (self.is_compiled and self._step_compiled(lr, batch)) or self._step_eagerly(lr, batch)
            if not self._is_ours:
                for weight, gradient in zip(self._weights, gradients, strict=True):
                    weight.grad = gradient
                for group in self._optimiser.param_groups:
                    group["lr"] = lr
                self._optimiser.step()
        finally:
            torch.set_flush_denormal(False)
        self.updates += 1
        return outputs

    def infer(self, network: nn.Module, x: Tensor) -> Tensor:
        """`network(x)` without a gradient, for acting in training. It is compiled from the same update on."""
        if self.is_compiled and (function := self._ready((network, x.shape), _infer, (network, x), network, (x,))):
            return function(network, x)
        with torch.inference_mode():
            return network(x)

    def state(self) -> dict[str, Any]:
        return {"updates": self.updates, "optimiser": self._optimiser.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.updates = state["updates"]
        self._optimiser.load_state_dict(state["optimiser"])

    def _step_eagerly(self, lr: float, batch: tuple[Any, ...]) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        outputs = self._objective(*batch)
        gradients = torch.autograd.grad(outputs[0], self._weights, materialize_grads=True)
        left = self._apply(gradients, lr)
        if not left:
            recycle(self._weights, gradients)
        return [output.detach() for output in outputs], left

    def _step_compiled(self, lr: float, batch: tuple[Any, ...]) -> Any:
        self._lr_value[()] = lr
        arguments = self, self._lr, *batch
        function = self._ready("step", Descent._whole_step, arguments, self._objective, batch)
        return function and function(*arguments)

    def _ready(self, name: object, function: Any, arguments: Any, module: nn.Module, inputs: Any) -> Any:
        """The compiled `function`, in which `module` is called with `inputs`. After a failure, nothing more is."""
        if name not in self._compiled:
            constants = self._max_grad_norm, self._is_ours and self._optimiser.constants, torch.get_num_threads()
            facts = function.__name__, what_it_computes(module, *inputs), constants
            self._compiled[name] = compiled(function, arguments, facts)
            if not self._compiled[name]:
                self._compile_after = None
        return self._compiled[name]

    def _whole_step(self, lr: Tensor, *batch: Any) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        def loss_of(weights: dict[str, Tensor]) -> tuple[Tensor, Any]:
            outputs = torch.func.functional_call(self._objective, weights, batch)
            return outputs[0], outputs

        with torch.no_grad():
            gradients, outputs = torch.func.grad(loss_of, has_aux=True)(self._named)
            return outputs, self._apply(list(gradients.values()), lr)

    def _apply(self, gradients: Sequence[Tensor], lr: float | Tensor) -> Sequence[Tensor]:
        """Clips the gradients. Our Adam takes its step here, and any other optimiser is left those returned."""
        excess = None
        if self._max_grad_norm is not None:
            squares = [torch.dot(flat := gradient.reshape(-1), flat) for gradient in gradients]
            can_look = squares[0].is_cpu and not torch.compiler.is_compiling()  # a GPU is not kept waiting for that
            if not can_look or sum(map(float, squares)) > self._max_grad_norm**2:
                excess = (torch.stack(squares).sum().sqrt() / self._max_grad_norm).clamp(min=1)
        if self._is_ours:
            self._optimiser.apply(gradients, lr, excess)
            return ()
        return gradients if excess is None else [gradient / excess for gradient in gradients]


def _infer(network: nn.Module, x: Tensor) -> Tensor:
    with torch.no_grad():
        return network(x)
