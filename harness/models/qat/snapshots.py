"""Save a model's state, say what has changed since, and put it back in place.

A deep copy will not do: a traced graph loses attributes in it, and an exported one its methods.
"""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from pipecert.reference_impl.qat import set_training

# Not `num_batches_tracked`, which an exported graph counts up in either mode.
NORM_STATISTICS = ("running_mean", "running_var")
SWITCHES = ("observer_enabled", "fake_quant_enabled", "static_enabled", "learning_enabled")

_CONTAINERS = (dict, list, set, collections.deque)


def state_of(model: nn.Module) -> dict[tuple[str, str], Any]:
    """Each parameter, buffer, plain tensor attribute and flag, by its layer and name."""
    return {
        (layer, name): value
        for layer, module in model.named_modules()
        for holder in (module._parameters, module._buffers, vars(module))
        for name, value in holder.items()
        if isinstance(value, Tensor | bool)
    }


def same_values(before: Any, after: Any) -> bool:
    if not isinstance(before, Tensor) or not isinstance(after, Tensor):
        return before is after
    if before.shape != after.shape:
        return False
    return torch.equal(before, after) or bool(
        ((before == after) | before.isnan() & after.isnan()).all()
    )


def shown(value: Any) -> str:
    """A flag, or the first numbers of a tensor."""
    if not isinstance(value, Tensor):
        return repr(value)
    numbers = [f"{number:.6g}" for number in value.detach().flatten()[:4].tolist()]
    return (
        numbers[0] if value.numel() == 1 else f"[{', '.join(numbers)}{', …' * (value.numel() > 4)}]"
    )


def _attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    return {k: v.copy() if isinstance(v, _CONTAINERS) else v for k, v in attributes.items()}


class Snapshot:
    """The tensors and attributes of every module of a model, at one moment."""

    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._attributes = {module: _attributes(vars(module)) for module in model.modules()}
        state = state_of(model)
        self.values: dict[tuple[str, str], Any] = {
            k: v if isinstance(v, bool) else v.detach().clone() for k, v in state.items()
        }
        self._tensors = {k: (v, v.requires_grad) for k, v in state.items() if isinstance(v, Tensor)}
        self.parameters = {key for key, value in state.items() if isinstance(value, nn.Parameter)}

    def restore(self) -> None:
        if self._model.training != self.values["", "training"]:
            set_training(self._model, not self._model.training)
        for module, attributes in self._attributes.items():
            vars(module).clear()
            vars(module).update(_attributes(attributes))
        for key, (tensor, requires_grad) in self._tensors.items():
            if tensor.is_leaf:
                tensor.data, tensor.grad = self.values[key].clone(), None
                tensor.requires_grad_(requires_grad)

    def changes(self) -> Iterator[tuple[str, str, Any, Any]]:
        """The layer, name, old and new value of each tensor or flag that differs or is gone."""
        now = state_of(self._model)
        for key, saved in self.values.items():
            if not same_values(saved, now.get(key)):
                yield *key, saved, now.get(key)
