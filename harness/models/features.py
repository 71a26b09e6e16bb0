"""Compare two forms of a model by their backbones."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from detectron2.utils.events import EventStorage
from torch import Tensor, nn

from pipecert.harness.models.tiny import Batch


def backbone_output(model: nn.Module, batch: Batch) -> Tensor | None:
    """Run the model, and return the features that its backbone gave, if it has one."""
    named = (module for name, module in model.named_modules() if name.endswith("backbone"))
    backbone = next(named, None)
    if backbone is None or isinstance(backbone, torch.jit.ScriptModule):
        return None
    outputs: list[Any] = []

    def keep(_module: nn.Module, _inputs: Any, output: Any) -> None:
        outputs.extend(output.values() if isinstance(output, Mapping) else [output])

    with backbone.register_forward_hook(keep), torch.no_grad(), EventStorage():
        model(batch)
    features = next((output for output in outputs if isinstance(output, Tensor)), None)
    return features.dequantize() if features is not None and features.is_quantized else features


def likeness(expected: Tensor | None, actual: Tensor | None) -> float | None:
    """1 for equal features and about 0 for unrelated ones. `None` if they cannot be compared."""
    if expected is None or actual is None or expected.shape != actual.shape:
        return None
    if not expected.std() > 0:
        return None
    return float(torch.stack([expected.flatten(), actual.flatten()]).corrcoef()[0, 1].nan_to_num())
