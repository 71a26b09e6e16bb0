"""Validate a fake-quantized model without teaching it anything."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from pipecert.reference_impl.qat import backend

# Learnable fake-quantizers observe while `static_enabled` is set.
_SWITCHES = ("observer_enabled", "static_enabled")
_MARKS_OF_STATISTICS = ("calculate_qparams", "min_val", "num_batches_tracked")
_FAKE_QUANTIZER = re.compile(r"FakeQuant(ize|izer)?(Base)?$")


def fake_quantizers(model: nn.Module) -> dict[str, nn.Module]:
    """The model's fake-quantizers by name: torch's, torchao's, and your own.

    Yours needs a `fake_quant_enabled` attribute, or a class name that ends in `FakeQuantize`.
    """
    return {
        name: module
        for name, module in model.named_modules()
        if hasattr(module, "fake_quant_enabled")
        or any(_FAKE_QUANTIZER.search(kind.__name__) for kind in type(module).__mro__)
    }


def set_training(model: nn.Module, mode: bool) -> None:
    """`model.train(mode)`, also where a part is an exported graph, which refuses that call."""
    try:
        model.train(mode)
    except NotImplementedError:
        if isinstance(model, torch.fx.GraphModule):
            backend.set_exported_training(model, mode)
        model.training = mode
        for child in model.children():
            set_training(child, mode)


@contextmanager
def frozen_for_validation(model: nn.Module) -> Iterator[None]:
    """Put `model` in eval mode with its observers off, and restore both however the block ends.

    `eval()` alone does not stop observers, and one NaN pixel then ruins every scale. Layers and
    observers that were frozen before stay frozen afterwards.
    """
    modes = [(module, module.training) for module in model.modules()]
    switches = [
        (module, name, _read(getattr(module, name)))
        for module, _ in modes
        for name in _SWITCHES
        if hasattr(module, name)
    ]
    # A bare observer has no switch, and an exported norm counts batches in either mode.
    statistics = [
        (module, name, buffer.clone())
        for module, _ in modes
        if any(hasattr(module, mark) for mark in _MARKS_OF_STATISTICS)
        for name, buffer in module.named_buffers(recurse=False)
    ]
    try:
        set_training(model, False)
        for module, name, _ in switches:
            _write(module, name, False)
        with torch.no_grad():
            yield
    finally:
        for module, training in modes:  # Parents come first, and each call also sets the children.
            if module.training != training:
                set_training(module, training)
        for module, name, saved in statistics:
            buffer = module.get_buffer(name)
            if not torch.equal(buffer, saved):  # A write would upset a pending backward pass.
                buffer.resize_(saved.shape).copy_(saved)
        for module, name, enabled in switches:
            _write(module, name, enabled)


def validate(model: nn.Module, batches: Iterable[Any]) -> list[Any]:
    """The model's output for each image of `batches`. The model is left exactly as it was."""
    with frozen_for_validation(model):
        return [output for batch in batches for output in model(batch)]


def _read(switch: Any) -> bool:
    return bool(switch.all()) if isinstance(switch, torch.Tensor) else bool(switch)


def _write(module: nn.Module, name: str, enabled: bool) -> None:
    switch = getattr(module, name)
    if isinstance(switch, torch.Tensor):
        switch.fill_(enabled)
    else:
        setattr(module, name, enabled)
