"""Layers with hand-written backward passes: for networks this small, autograd costs more than the arithmetic.

`trace(x)` gives the output and a function that takes the output's gradient, writes the parameters' gradients and
returns the input's. That gradient may cover only the leading rows of the batch, so that states and next states can
share one forward pass.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from tlcrl.agents.dqn.storage import Observation, dense

Backward = Callable[[Tensor], Any]
Traced = tuple[Tensor, Backward]

# MKL leaves AVX-512 unused on AMD's processors, where oneDNN is then twice as fast. Without AVX-512, MKL is faster.
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_LARGE_PRODUCT = 3_000_000
_onednn_linear: Any = torch.ops.mkldnn._linear_pointwise.default if _HAS_ONEDNN else None
rectified_gradient = torch.ops.aten.threshold_backward.default
_norm_backward = torch.ops.aten.native_layer_norm_backward.default


class Layer(nn.Module):
    parts = 1  # of the values, where it is a whole network

    def trace(self, x: Any) -> Traced:
        raise NotImplementedError

    def forward(self, x: Any) -> Tensor:
        return self.trace(x)[0]


class Stack(Layer):
    def __init__(self, layers: Iterable[Layer]) -> None:
        super().__init__()
        self._order = tuple(layers)  # quicker to walk than a ModuleList
        self.layers = nn.ModuleList(self._order)

    def trace(self, x: Any) -> Traced:
        steps = []
        for layer in self._order:
            x, step = layer.trace(x)
            steps.append(step)

        def backward(grad: Tensor) -> Tensor:
            for step in reversed(steps):
                grad = step(grad)
            return grad

        return x, backward


class Autograd(Layer):
    """Any nn.Module as a whole network. It is in training mode only while traced."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module.eval()

    @torch.no_grad()
    def forward(self, x: Observation) -> Tensor:
        return self.module(dense(x)).unsqueeze(2)

    def trace(self, x: Observation) -> Traced:
        y = self.module.train()(dense(x)).unsqueeze(2)
        self.module.eval()

        def backward(grad: Tensor) -> None:
            self.module.zero_grad(set_to_none=False)
            y[: len(grad)].backward(grad)

        return y.detach(), backward


def weights(*shape: int, fan_in: int, gain: float = 2.0) -> nn.Parameter:
    """He's initialisation. With biases of zero, a random network's output varies with its input, as a prior must."""
    return nn.Parameter(torch.randn(shape) * math.sqrt(gain / fan_in), requires_grad=False)


def zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape), requires_grad=False)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias."""
    if _suits_onednn(x, weight):
        return _onednn_linear(x, weight, bias, "none", [], "")
    return torch.nn.functional.linear(x, weight, bias)


def write_product(left: Tensor, right: Tensor, out: Tensor) -> None:
    """out = left @ right. oneDNN cannot write in place, which costs more than it gains when `out` is huge."""
    if _suits_onednn(left, right) and out.numel() < _LARGE_PRODUCT / 10:
        out.copy_(_onednn_linear(left, right.t(), None, "none", [], ""))
    else:
        torch.mm(left, right, out=out)


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return x.shape[0] * weight.numel() > _LARGE_PRODUCT and _HAS_ONEDNN and x.is_cpu


class Dense(Layer):
    """[rows, inputs] to [rows, outputs]; or with `heads`, one product per head on [heads, rows, inputs]."""

    def __init__(self, inputs: int, outputs: int, *, heads: int = 1, gain: float = 2.0, first: bool = False) -> None:
        super().__init__()
        lead = (heads,) if heads > 1 else ()
        self.weight = weights(*lead, outputs, inputs, fan_in=inputs, gain=gain)
        self.bias = zeros(heads, 1, outputs) if lead else zeros(outputs)
        self._batched, self._first = bool(lead), first

    def trace(self, x: Tensor) -> Traced:
        own = self._parameters  # a tenth of the cost of nn.Module's attribute lookup
        return self._affine(x, own["weight"], own["bias"])

    def _affine(self, x: Tensor, weight: Any, bias: Any) -> Traced:
        own: Any = self._parameters

        def backward(grad: Tensor) -> Tensor | None:
            write_product(grad.t(), x[: grad.shape[0]], own["weight"].grad)
            torch.sum(grad, 0, out=own["bias"].grad)
            return None if self._first else linear(grad, weight.t())

        def batched_backward(grad: Tensor) -> Tensor:
            torch.bmm(grad.mT, x[:, : grad.shape[1]], out=own["weight"].grad)
            torch.sum(grad, 1, keepdim=True, out=own["bias"].grad)
            return torch.bmm(grad, weight)

        if self._batched:
            return torch.baddbmm(bias, x, weight.mT), batched_backward
        return linear(x, weight, bias), backward


class NoisyDense(Dense):
    """Factorised Gaussian noise of learned size (Fortunato et al., 2018), drawn anew at each call while `exploring`."""

    def __init__(self, inputs: int, outputs: int, *, noise: float, **options: Any) -> None:
        super().__init__(inputs, outputs, **options)
        self.weight_noise, self.bias_noise = zeros(*self.weight.shape), zeros(*self.bias.shape)
        for scale in (self.weight_noise, self.bias_noise):
            scale.fill_(noise / math.sqrt(inputs))
        self.exploring = False

    def trace(self, x: Tensor) -> Traced:
        if not self.exploring:
            return super().trace(x)
        draws = torch.randn_like(self.weight[..., :1, :]), torch.randn_like(self.bias)
        inward, outward = (draw.sign() * draw.abs().sqrt() for draw in draws)
        noise = inward * outward.view(*self.weight.shape[:-1], 1)
        y, affine_backward = self._affine(
            x, self.weight.addcmul(self.weight_noise, noise), self.bias.addcmul(self.bias_noise, outward)
        )

        def backward(grad: Tensor) -> Tensor | None:
            grad = affine_backward(grad)
            torch.mul(noise, self.weight.grad, out=self.weight_noise.grad)  # type: ignore[arg-type]
            torch.mul(outward, self.bias.grad, out=self.bias_noise.grad)  # type: ignore[arg-type]
            return grad

        return y, backward


class Relu(Layer):
    """In place. `axis` is that of the rows."""

    def __init__(self, axis: int = -2) -> None:
        super().__init__()
        self._axis = axis

    def trace(self, x: Tensor) -> Traced:
        y, axis = x.relu_(), self._axis
        return y, lambda grad: rectified_gradient(grad, y.narrow(axis, 0, grad.shape[axis]), 0)


class Norm(Layer):
    """LayerNorm over the last axis, without a scale and shift of its own."""

    def trace(self, x: Tensor) -> Traced:
        width = x.shape[-1:]
        y, mean, spread = torch.native_layer_norm(x, width, None, None, 1e-5)

        def backward(grad: Tensor) -> Tensor:
            x_, mean_, spread_ = (kept.narrow(-2, 0, grad.shape[-2]).contiguous() for kept in (x, mean, spread))
            return _norm_backward(grad, x_, width, mean_, spread_, None, None, (True, False, False))[0]

        return y, backward


class Fan(Layer):
    """[rows, heads * width] to [heads, rows, width]."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self._heads = heads

    def trace(self, x: Tensor) -> Traced:
        return x.view(len(x), self._heads, -1).transpose(0, 1), lambda grad: grad.transpose(0, 1).flatten(1)
