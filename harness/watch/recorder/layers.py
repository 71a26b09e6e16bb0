"""What happens to the modes and the running statistics of a rank's models."""

from __future__ import annotations

import types
import weakref
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from .contents import as_array, digest
from .journal import Journal

_STATISTICS = {"running_mean": "batch_norms", "min_val": "observers"}


@dataclass
class _EvalCall:
    model: weakref.ref[nn.Module]
    site: str
    at: int
    backwards: int
    was_scored: bool = False
    gradients: list[tuple[weakref.ref[Tensor], int]] = field(default_factory=list)


class Modes:
    """Finds layers that a call of `eval()` switched off, and that are still off in training."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # Per layer, the call that switched it, and the last one that covered it.
        self._off: weakref.WeakKeyDictionary[nn.Module, tuple[_EvalCall, _EvalCall]]
        self._off = weakref.WeakKeyDictionary()
        self._last: _EvalCall | None = None
        self._sites: Counter[str] = Counter()
        self.is_evaluating = False

    def setting(self, model: nn.Module, mode: bool, site: str, backwards: int) -> None:
        """Call this before the mode is set."""
        self.is_evaluating = not mode
        if mode:
            for layer in model.modules() if self._off else ():
                self._off.pop(layer, None)
            return
        self._last = call = _EvalCall(weakref.ref(model), site, self._journal.batches, backwards)
        self._sites[site] += 1
        if self._sites[site] == 2:
            self._journal.event("eval_again", site=site)
        for layer in model.modules():
            if layer.training or layer in self._off:
                self._off[layer] = (call if layer.training else self._off[layer][0], call)

    def scored(self, model: nn.Module) -> None:
        if calls := self._off.get(model):
            calls[1].was_scored = True

    def training(self) -> None:
        """Call this before a backward pass. A model that is done with keeps its last gradients."""
        for call in {id(last): last for _, last in self._off.values()}.values():
            call.gradients = [(weakref.ref(g), g._version) for g in _gradients(call.model())]

    def trained(self) -> None:
        """Call this after a backward pass."""
        self.is_evaluating = False
        if not self._off:
            return
        off = {layer: calls for layer, calls in self._off.items() if not layer.training}
        self._off.clear()
        for call in {id(last): last for _, last in off.values()}.values():
            model = call.model()
            before = {(id(gradient()), version) for gradient, version in call.gradients}
            if model is None or all((id(g), g._version) in before for g in _gradients(model)):
                continue
            is_whole = not any(layer.training for layer in model.modules())
            left = [
                layer
                for layer, (first, last) in off.items()
                if last is call and (is_whole or first.model() is model)
            ]
            if left:
                self._journal.event(
                    "left_in_eval",
                    site=call.site,
                    called_at=call.at,
                    was_trained=call.backwards > 0,
                    was_switched_there=any(off[layer][0].site == call.site for layer in left),
                    was_scored=call.was_scored,
                    is_whole=is_whole,
                    layers=Counter(type(each).__name__ for each in left if _heeds_its_mode(each)),
                )


def _gradients(model: nn.Module | None) -> list[Tensor]:
    parameters = () if model is None else model.parameters()
    return [p.grad for p in parameters if p.is_leaf and p.grad is not None]


def dropouts(model: nn.Module) -> int:
    """How many of its layers drop values at random, if it is in training mode as a whole."""
    kinds = nn.modules.dropout._DropoutNd, nn.RNNBase, nn.MultiheadAttention
    layers = model.modules() if model.training else ()
    return sum(isinstance(e, kinds) and e.training and _heeds_its_mode(e) for e in layers)


def _heeds_its_mode(layer: nn.Module) -> bool:
    if isinstance(layer, nn.modules.batchnorm._NormBase):
        return layer.track_running_stats
    if isinstance(layer, nn.modules.dropout._DropoutNd):
        return layer.p > 0
    if isinstance(layer, (nn.RNNBase, nn.MultiheadAttention)):
        return layer.dropout > 0
    forward = getattr(type(layer), "forward", None)
    return (
        type(forward) is types.FunctionType
        and not forward.__module__.startswith("torch.")
        and "training" in forward.__code__.co_names
    )


class Statistics:
    """Finds batch norms and observers that change while a pass runs without a backward pass."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._layers: weakref.WeakKeyDictionary[nn.Module, str] = weakref.WeakKeyDictionary()
        self._watched: int | None = None
        self._before: dict[nn.Module, int] = {}
        self._changed: dict[tuple[int, nn.Module], int] = {}
        self._has_new_observers = False

    def add(self, layer: nn.Module, *buffers: str) -> None:
        for buffer in _STATISTICS.keys() & buffers:
            self._has_new_observers |= buffer == "min_val" and layer not in self._layers
            self._layers[layer] = _STATISTICS[buffer]

    @property
    def watched(self) -> int | None:
        return self._watched

    def watch(self, number: int) -> None:
        self._watched = number
        self._before = {layer: _state(layer) for layer in list(self._layers)}

    def trained(self) -> None:
        """What changes in a training step is meant to."""
        self._watched, self._before = None, {}
        if self._has_new_observers:
            self._has_new_observers = False
            self._journal.event("observed_training")

    def settle(self, rank: int) -> None:
        """Tell what changed since `watch`."""
        if (number := self._watched) is None:
            return
        kinds: dict[str, Counter[str]] = {kind: Counter() for kind in _STATISTICS.values()}
        for layer, before in self._before.items():
            kind = self._layers[layer]
            if _has_learnt(layer, kind, before, rank):
                kinds[kind][type(layer).__name__] += 1
                self._changed.setdefault((number, layer), before)
        if self._before:
            present = sorted({self._layers[layer] for layer in self._before})
            self._journal.event("statistics", number=number, present=present, **kinds)
        self._watched, self._before = None, {}

    def look_for_restoring(self, but: int | None = None) -> None:
        """A script may save the buffers before it validates, and put them back."""
        for number in {number for number, _ in self._changed} - {but}:
            keys = [key for key in self._changed if key[0] == number]
            if sum(self._changed.pop(key) == _state(key[1]) for key in keys) == len(keys):
                self._journal.event("restored", number=number)


def _buffers(layer: nn.Module) -> list[Any]:
    counter = layer._buffers.get("num_batches_tracked")
    is_counted = counter is not None and isinstance(layer, nn.modules.batchnorm._BatchNorm)
    # DDP's broadcast changes a batch norm's statistics, but leaves its count.
    names = ("num_batches_tracked",) if is_counted else ("running_mean", "min_val", "max_val")
    return [buffer for name in names if (buffer := layer._buffers.get(name)) is not None]


def _state(layer: nn.Module) -> int:
    """A hash of the values, or off the CPU the number of writes, which needs no synchronising."""
    buffers = _buffers(layer)
    if all(buffer.is_cpu for buffer in buffers):
        return digest(as_array(buffer) for buffer in buffers)
    return int(max(0 if buffer.is_inference() else buffer._version for buffer in buffers))


def _has_learnt(layer: nn.Module, kind: str, before: int, rank: int) -> bool:
    # Only on rank 0 can a change of an observer not be DDP's broadcast.
    learns = layer.training and getattr(layer, "momentum", None) != 0
    if not (learns if kind == "batch_norms" else rank == 0):
        return False
    if all(buffer.is_cpu for buffer in _buffers(layer)):
        # All is 0 after a reset, as before SWA renews the statistics.
        return _state(layer) != before and any(buffer.any() for buffer in _buffers(layer))
    return _state(layer) > before + 1  # One write may be the broadcast.
