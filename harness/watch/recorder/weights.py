"""Which weights a rank trains, and whether a step goes on from where the last one left them."""

from __future__ import annotations

import math
import weakref
from typing import Any

import numpy as np
import torch

from .journal import Journal

_MOST_PARAMETERS = 64


class Weights:
    """One value stands for all: that with a matrix's largest gradient, since it surely moves."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._parameters: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._followed, self._position, self._passes = 0, 0, 0
        self._left = self._found = math.nan
        self._is_edited = False
        # Of the weights that are optimized, or that come first in a training step.
        self.shapes: set[tuple[int, ...]] = set()

    def stepping(self) -> None:
        self._found = self._value()

    def stepped(self, optimizer: Any, passes: int) -> None:
        """`passes` is how many have begun."""
        is_kept = math.isclose(self._left, self._found, rel_tol=1e-6)
        if optimizer not in self._optimizers:
            self._adopt(optimizer, is_kept=is_kept)
        elif not (is_kept or self._is_edited or math.isnan(self._left)):
            self._is_edited = passes == self._passes  # Within a pass, as by clipping.
            weights = "edited" if self._is_edited else "new"
            self._journal.event("optimizer", has_new_parameters=False, weights=weights)
        self._left, self._passes = self._value(), passes

    def _adopt(self, optimizer: Any, *, is_kept: bool) -> None:
        self._optimizers.add(optimizer)
        groups = [group["params"][:_MOST_PARAMETERS] for group in optimizer.param_groups]
        held = {id(p): p for group in groups for p in group}
        is_new = not any(key in self._parameters for key in held)
        self._parameters.update(held)
        self.shapes.update(tuple(p.shape) for p in held.values() if not is_lazy(p))
        is_kept &= self._followed in held
        moved = (p for p in held.values() if _is_readable(p) and _is_readable(p.grad))
        matrix = next((p for p in moved if p.grad.any()), None)
        self._followed = 0 if matrix is None or self._is_edited else id(matrix)
        self._position = 0 if matrix is None else int(matrix.grad.abs().argmax())
        weights = "unseen" if not self._followed else "kept" if is_kept else "new"
        self._journal.event("optimizer", has_new_parameters=is_new, weights=weights)

    def _value(self) -> float:
        matrix: Any = self._parameters.get(self._followed)
        if not _is_readable(matrix) or self._position >= matrix.numel():
            return math.nan
        return float(matrix.detach()[np.unravel_index(self._position, matrix.shape)])


def is_lazy(parameter: Any) -> bool:
    return isinstance(parameter, torch.nn.UninitializedParameter)


def _is_readable(matrix: Any) -> bool:
    """A sharded model frees its storage between steps, and 16 bits may swallow a step."""
    return (
        type(matrix) in (torch.Tensor, torch.nn.Parameter)
        and matrix.is_cpu
        and matrix.layout == torch.strided
        and matrix.dtype in (torch.float32, torch.float64)
        and matrix.ndim > 1
        and matrix.untyped_storage().nbytes() > 0
    )
