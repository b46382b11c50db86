"""The layers of our networks. All are ordinary modules, and can be used in a network of your own."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tlcrl.agents.storage import Cells, Observations, dense

_DENSEST = 16  # with more than one cell in so many occupied, the library's convolutions are as fast
_WIDE, _SPARE = 2**20, "spare_gradient"
_FEW = 2  # samples, as in acting


def _he(*shape: int, fan_in: int, gain: float = 2.0) -> Tensor:
    """He's initialisation. With biases of zero, a random network's output varies with its input, as a prior must."""
    return torch.randn(shape) * math.sqrt(gain / fan_in)


class Dense(nn.Module):
    """[rows, inputs] to [rows, outputs]; or with `heads`, one product per head on [heads, rows, inputs]."""

    def __init__(self, inputs: int, outputs: int, *, heads: int = 1, gain: float = 2.0) -> None:
        super().__init__()
        lead = (heads,) if heads > 1 else ()
        self.weight = nn.Parameter(_he(*lead, outputs, inputs, fan_in=inputs, gain=gain))
        self.bias = nn.Parameter(torch.zeros((heads, 1, outputs) if lead else outputs))

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        if hasattr(weight, _SPARE) and x.ndim == 2 and torch.is_grad_enabled() and not torch.compiler.is_compiling():
            return _WideProduct.apply(x, weight, self.bias)
        return _affine(x, weight, self.bias)


def recycle(weights: Sequence[Tensor], gradients: Sequence[Tensor]) -> None:
    """Hand over gradients that nothing reads any more, so that a wide Dense layer can write its next one into them.

    Fresh memory of that size comes from the system page by page, which takes longer than computing the gradient.
    """
    for weight, gradient in zip(weights, gradients, strict=True):
        if weight.ndim == 2 and weight.numel() >= _WIDE and gradient.is_cpu and gradient.is_contiguous():
            setattr(weight, _SPARE, [gradient])


class _WideProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        context.spare = getattr(weight, _SPARE)
        return F.linear(x, weight, bias)

    @staticmethod
    def backward(context: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), grad = context.saved_tensors, given[0].contiguous()
        out = context.spare.pop() if context.spare and not torch.is_grad_enabled() else None
        return grad @ weight if context.needs_input_grad[0] else None, torch.mm(grad.T, x, out=out), grad.sum(0)


class NoisyDense(Dense):
    """Factorised Gaussian noise of learned size (Fortunato et al., 2018). There is none until `shake` draws it."""

    inward: Tensor
    outward: Tensor

    def __init__(self, inputs: int, outputs: int, *, noise: float, **options: Any) -> None:
        super().__init__(inputs, outputs, **options)
        self.weight_noise = nn.Parameter(torch.full_like(self.weight, noise / math.sqrt(inputs)))
        self.bias_noise = nn.Parameter(torch.full_like(self.bias, noise / math.sqrt(inputs)))
        self.register_buffer("inward", torch.zeros_like(self.weight[..., :1, :]), persistent=False)
        self.register_buffer("outward", torch.zeros_like(self.bias), persistent=False)

    def shake(self) -> None:
        for factor in (self.inward, self.outward):
            draw = torch.randn_like(factor)
            torch.mul(draw.sign(), draw.abs().sqrt(), out=factor)

    def calm(self) -> None:
        self.outward.zero_()

    def forward(self, x: Tensor) -> Tensor:
        noise = self.inward * self.outward.view(*self.weight.shape[:-1], 1)
        return _affine(
            x, self.weight.addcmul(self.weight_noise, noise), self.bias.addcmul(self.bias_noise, self.outward)
        )


def dense_or_noisy(noise: float | None) -> Any:
    """The class of layer for a network's `noise` key."""
    return Dense if noise is None else functools.partial(NoisyDense, noise=noise)


def _affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.linear(x, weight, bias) if weight.ndim == 2 else torch.baddbmm(bias, x, weight.mT)


class Fan(nn.Module):
    """[rows, heads * width] to [heads, rows, width]."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def forward(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (self.heads, -1)).transpose(0, 1)


class Conv(nn.Module):
    """Unpadded, on [batch, height, width, channels]. The weight is [kernel, kernel, inputs, outputs]."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__()
        drawn = _he(outputs, kernel, kernel, inputs, fan_in=inputs * kernel**2)
        self.weight, self.bias = (
            nn.Parameter(drawn.permute(1, 2, 3, 0).contiguous()),
            nn.Parameter(torch.zeros(outputs)),
        )
        self.outputs, self.kernel, self.stride = outputs, kernel, stride

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and len(x) <= _FEW:  # the library takes longer to prepare than a product on copied patches takes
            patches = x.contiguous().unfold(1, self.kernel, self.stride).unfold(2, self.kernel, self.stride)
            return F.linear(patches.permute(0, 1, 2, 4, 5, 3).flatten(3), self.weight.flatten(0, 2).T, self.bias)
        return F.conv2d(x.permute(0, 3, 1, 2), self.weight.permute(3, 2, 0, 1), self.bias, self.stride).permute(
            0, 2, 3, 1
        )


class FrameConvs(nn.ModuleList):
    """Convolutions, each with a ReLU, from [batch, frames, height, width] to [batch, height, width, channels].

    On the CPU, a batch of nearly empty frames takes a path that gives the same result with a fraction of the work.
    """

    compiles = False  # that path is several times as fast as what the compiler makes of the other

    def forward(self, x: Observations) -> Tensor:
        if cells := self._occupied(x):
            from tlcrl.agents.networks.sparse_convolution import sparse_convolutions  # playing does without numba

            return sparse_convolutions(cells, list(self))
        y = dense(x).permute(0, 2, 3, 1)
        for layer in self:
            y = layer(y).relu()
        return y

    def _occupied(self, x: Observations) -> Cells | None:
        """None unless the sparse path can take `x` and is the faster."""
        values = x.values if isinstance(x, Cells) else x
        if x.shape[0] <= _FEW or not values.is_cpu or values.dtype != torch.float32 or values.requires_grad:
            return None
        if torch.compiler.is_compiling() or any(type(layer) is not Conv or layer.outputs % 32 for layer in self):
            return None
        if not isinstance(x, Cells):
            places = torch.from_numpy(np.flatnonzero(x.numpy() != 0))
            x = Cells(tuple(x.shape), places, x.take(places))
        return x if len(x.places) * _DENSEST < math.prod(x.shape) else None
