"""Fake-quantized and int8 layers on torchao's quantizers, for a torch without its own."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchao.quantization import pt2e

_LOWEST, _HIGHEST = -128, 127


def _activation_quantizer() -> Any:
    return pt2e.FakeQuantize(pt2e.MovingAverageMinMaxObserver, _LOWEST, _HIGHEST, dtype=torch.int8)


def _weight_quantizer() -> Any:
    return pt2e.FakeQuantize(
        pt2e.MovingAveragePerChannelMinMaxObserver,
        -_HIGHEST,
        _HIGHEST,
        dtype=torch.int8,
        qscheme=torch.per_channel_symmetric,
        averaging_constant=1.0,
    )


def _per_output(values: Tensor, weight: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (weight.dim() - 1))


class FakeQuantizedLayer(nn.Module):
    """A conv or linear layer whose input and weights are rounded as int8 will round them."""

    def __init__(self, layer: nn.Conv2d | nn.Linear, norm: Any, *, relu: bool) -> None:
        super().__init__()
        self.layer = layer
        self.norm = norm
        self.relu = relu
        self.input_quantizer = _activation_quantizer()
        self.weight_quantizer = _weight_quantizer()

    def forward(self, x: Tensor) -> Tensor:
        layer = self.layer
        # Each output channel has its own scale, so the norm can be folded into it afterwards.
        weight = self.weight_quantizer(layer.weight)
        if x.numel():
            x = self.input_quantizer(x)
        if isinstance(layer, nn.Conv2d):
            x = layer._conv_forward(x, weight, layer.bias)
        else:
            x = functional.linear(x, weight, layer.bias)
        if self.norm is not None:
            x = self.norm(x)
        return x.relu() if self.relu else x

    @torch.no_grad()
    def to_int8(self) -> Int8Layer:
        return Int8Layer(self)


class Int8Layer(nn.Module):
    """Multiplies int8 inputs by int8 weights, and scales the int32 sums back to floats."""

    weight: Tensor
    bias: Tensor
    input_scale: Tensor
    input_zero: Tensor
    output_scale: Tensor

    def __init__(self, trained: FakeQuantizedLayer) -> None:
        super().__init__()
        layer, norm = trained.layer, trained.norm
        trained.weight_quantizer.activation_post_process(layer.weight)
        weight_scale, _ = trained.weight_quantizer.calculate_qparams()
        input_scale, input_zero = trained.input_quantizer.calculate_qparams()
        weight = (layer.weight / _per_output(weight_scale, layer.weight)).round()
        weight = weight.clamp(-_HIGHEST, _HIGHEST).flatten(1)
        scale = input_scale * weight_scale
        bias = (0 if layer.bias is None else layer.bias) - scale * input_zero * weight.sum(1)
        if norm is not None:
            factor = norm.weight * (norm.running_var + norm.eps).rsqrt()
            scale, bias = scale * factor, (bias - norm.running_mean) * factor + norm.bias
        self.relu = trained.relu
        self.groups = getattr(layer, "groups", 1)
        self.window: Any = None
        if isinstance(layer, nn.Conv2d):
            self.window = layer.kernel_size, layer.dilation, layer.padding, layer.stride
        self.register_buffer("weight", weight.to(torch.int8))
        self.register_buffer("bias", bias)
        self.register_buffer("input_scale", input_scale)
        self.register_buffer("input_zero", input_zero)
        self.register_buffer("output_scale", scale)

    def forward(self, x: Tensor) -> Tensor:
        if self.window is None:
            y = self._multiply(x.reshape(-1, x.shape[-1]))
            return y.reshape(*x.shape[:-1], len(self.weight))
        size = [
            (length + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1
            for length, kernel, dilation, padding, stride in zip(
                x.shape[2:], *self.window, strict=True
            )
        ]
        y = self._multiply(functional.unfold(x, *self.window).transpose(1, 2).flatten(0, 1))
        return y.reshape(len(x), *size, len(self.weight)).permute(0, 3, 1, 2).contiguous()

    def _multiply(self, rows: Tensor) -> Tensor:
        rows = (rows / self.input_scale).round() + self.input_zero
        rows = rows.clamp(_LOWEST, _HIGHEST).to(torch.int8)
        groups = zip(rows.chunk(self.groups, 1), self.weight.chunk(self.groups), strict=True)
        # An int8 product would overflow: torch gives a product the type of its factors.
        sums = torch.cat([part.int() @ weight.int().T for part, weight in groups], 1)
        y = sums * self.output_scale + self.bias
        return y.relu() if self.relu else y
