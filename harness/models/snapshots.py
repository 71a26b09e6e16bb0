"""Save a model's state, say what has changed since, and put it back in place.

A deep copy will not do: a traced graph loses attributes in it, and an exported one its methods.
"""

from __future__ import annotations

import collections
import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from pipecert.reference_impl.qat import set_training

_CONTAINERS = (dict, list, set, collections.deque)


def own_tensors(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """The parameters, buffers and plain tensor attributes of `module` itself."""
    for holder in (module._parameters, module._buffers, vars(module)):
        yield from ((name, value) for name, value in holder.items() if isinstance(value, Tensor))


def same_values(before: Tensor, after: Tensor) -> bool:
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
    return {k: copy.copy(v) if isinstance(v, _CONTAINERS) else v for k, v in attributes.items()}


class Snapshot:
    """The tensors and attributes of every module of a model, at one moment."""

    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._modules = dict(model.named_modules())
        self._attributes = {name: _attributes(vars(m)) for name, m in self._modules.items()}
        self._tensors = {
            (layer, name): (tensor, tensor.detach().clone(), tensor.requires_grad)
            for layer, module in self._modules.items()
            for name, tensor in own_tensors(module)
        }

    def restore(self) -> None:
        if self._model.training != self._attributes[""]["training"]:
            set_training(self._model, not self._model.training)
        for name, module in self._modules.items():
            vars(module).clear()
            vars(module).update(_attributes(self._attributes[name]))
        for tensor, saved, requires_grad in self._tensors.values():
            if tensor.is_leaf:
                tensor.data = saved.clone()
                tensor.grad = None
                tensor.requires_grad_(requires_grad)

    def changed_tensors(self) -> Iterator[tuple[str, str, Tensor, Tensor | None]]:
        """The layer, name, old value and new value of each tensor that differs or is gone."""
        now = {
            (layer, name): tensor
            for layer, module in self._model.named_modules()
            for name, tensor in own_tensors(module)
        }
        for key, (_, saved, _) in self._tensors.items():
            if key not in now or not same_values(saved, now[key]):
                yield *key, saved, now.get(key)

    def changed_flags(self) -> Iterator[tuple[str, str, bool]]:
        """The layer, name and old value of each true-or-false attribute that differs."""
        for layer, module in self._modules.items():
            for name, value in self._attributes[layer].items():
                if isinstance(value, bool) and vars(module).get(name) is not value:
                    yield layer, name, value
