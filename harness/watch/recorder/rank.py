"""One process's account of its training: deliveries, and what followed each."""

from __future__ import annotations

import atexit
import multiprocessing.util
import os
import sys
import threading
import weakref
from collections import Counter
from typing import Any

import torch
import torch.distributed as dist

from . import contents, layout, sites, structure
from .journal import Journal, guarded
from .layers import Modes, Statistics, dropouts
from .passes import Catalogue, Loader, Pass, Sites
from .quantizers import Quantizers
from .weights import Weights, is_lazy

BATCH_LIMIT = int(os.environ.get(layout.BATCHES_VARIABLE) or 0)
_EPOCH_LIMIT = int(os.environ.get(layout.EPOCHS_VARIABLE) or 0)
_NOT_MODELS = (
    "torchvision.transforms",
    "torchaudio.transforms",
    "kornia",
    "torchmetrics",
    "torch.nn.modules.loss",
)
_MOST_PROBED_CALLS = 24
_MEASURED_BATCHES, _MEASURED_EVERY = 8, 64
_FLUSHED_AT = (1, 32)
_FLUSHED_EVERY = 1024


class Rank:
    """A forked child starts a new one."""

    def __init__(self, built: Sites) -> None:
        self.lock = threading.RLock()
        self.journal = Journal()
        self.modes, self.statistics = Modes(self.journal), Statistics(self.journal)
        self.catalogue, self.quantizers = Catalogue(self.journal, built), Quantizers(self.journal)
        self.weights = Weights(self.journal)
        self.uses_compile = False
        self._place: tuple[int, int] | None = None
        self._passes = self._backwards = self._probed = self._reader = 0
        self._open: dict[int, Pass] = {}
        self._latest: Pass | None = None
        self._unconsumed: dict[int, Pass] = {}
        self._has_run_model = self._was_for_scoring = False
        self._epochs: Counter[object] = Counter()
        self._first_weight: tuple[int, ...] = ()
        self._pid = os.getpid()

    def place(self) -> tuple[int, int]:
        """The rank and the world size. They outlast the process group."""
        if dist.is_available() and dist.is_initialized():
            place = dist.get_rank(), dist.get_world_size()
        elif self._place is None:
            rank, world = (os.environ.get(name, "") for name in ("RANK", "WORLD_SIZE"))
            is_given = rank.isdigit() and world.isdigit() and int(rank) < int(world)
            place = (int(rank), int(world)) if is_given else (0, 1)
        else:
            return self._place
        if self._place is None:
            atexit.register(self.finish)
            multiprocessing.util.Finalize(None, self.finish, exitpriority=0)
        if place != self._place:
            self._place = place
            self.journal.event("rank", rank=place[0], world=place[1])
        return place

    def begin(self, iterator: Any, loader: Loader) -> Pass:
        self.place()
        length = structure.length(iterator._index_sampler)
        begun = Pass(self._passes, loader, length)
        self._passes += 1
        self._open[begun.number] = begun
        weakref.finalize(iterator, self._abandon, begun).atexit = False
        self.journal.event(
            "pass",
            number=begun.number,
            loader=loader.number,
            length=length,
            stated_samples=iterator._IterableDataset_len_called,
            skipped=int(iterator._num_yielded),
            worker_pids=[worker.pid for worker in getattr(iterator, "_workers", ())],
            settings=structure.settings(iterator._dataset),
        )
        return begun

    def is_asked_anew(self, current: Pass) -> bool:
        """Whether a later epoch loops over an iterator that is used up, which is an empty pass."""
        if current.exhausted_at is None:
            return False
        passes, backwards = current.exhausted_at
        return self._passes > passes and (self._backwards == backwards) == bool(current.steps)

    def _abandon(self, abandoned: Pass) -> None:
        abandoned.has_ended = True  # The collector may call this in the midst of a write.

    def waiting(self, current: Pass) -> None:
        """The script asks for a batch."""
        self._disarm()
        if current is not self._latest:
            self.statistics.settle(self.place()[0])
            self.statistics.look_for_restoring(but=current.number)
            for ended in [each for each in self._open.values() if each.has_ended]:
                self._open.pop(ended.number).flush(self.journal)

    def delivered(self, current: Pass, notes: dict[str, Any], wait: float) -> None:
        flags = layout.GRAD_OFF * (not torch.is_grad_enabled())
        flags |= layout.EVAL_MODE * self.modes.is_evaluating
        self.journal.batch(current.number, current.take(notes), notes["worker"], flags, wait)
        if current.batches in _FLUSHED_AT or current.batches % _FLUSHED_EVERY == 0:
            current.flush(self.journal)
        # What was delivered for a validation is no part of the next training step.
        self._unconsumed.pop(
            self._latest.number if self._latest and self._was_for_scoring else -1, None
        )
        self._latest = self._unconsumed[current.number] = current
        self._was_for_scoring = bool(flags)
        self._has_run_model, self._reader = False, threading.get_ident()
        if not current.steps and self.statistics.watched is None:
            self.statistics.watch(current.number)
        self._arm()

    def ended(self, current: Pass, how: str) -> None:
        if current.has_ended:
            return
        current.has_ended = current.ran_out = True
        if how == "exhausted" and current.batches:
            current.exhausted_at = self._passes, self._backwards
        current.flush(self.journal)
        self.journal.event("end", number=current.number, how=how)
        if self.statistics.watched == current.number:
            self.statistics.settle(self.place()[0])
            if not self._has_run_model:  # The script reads one batch ahead.
                self.statistics.watch(current.number)
        if current is self._latest and not self._has_run_model:
            self._arm()

    def changing_model(self, model: torch.nn.Module, mode: bool | None = None) -> None:
        """Before `train(mode)`, or before weights are loaded."""
        self.statistics.settle(self._place[0] if self._place else 0)
        if mode is not None:
            self.place()
            self.journal.amend(layout.MODE_SET)
            self.modes.setting(model, mode, "" if mode else sites.caller()[0], self._backwards)
            self._arm()

    def changed_model(self) -> None:
        """Modes may be set after a pass has begun."""
        if (latest := self._latest) and not latest.steps and not latest.has_ended:
            self.statistics.watch(latest.number)

    def starting_backward(self) -> bool:
        """Count the step, and return whether it is the first one past `--epochs`."""
        self._disarm()
        self.place()
        self.statistics.trained()
        self.modes.training()
        self.weights.shapes.add(self._first_weight)
        self._backwards += 1
        self.journal.amend(backwards=1)
        fed = [p for p in self._unconsumed.values() if p is self._latest or not p.has_ended]
        self._unconsumed = {}
        for each in fed:
            each.steps += 1
            if not each.is_epoch and (each.steps > 1 or each.ran_out or each.length == 1):
                each.is_epoch = True  # A single trial step is none.
                self._epochs[each.loader.job] += 1
        is_training = bool(fed) and not self.modes.is_evaluating
        return bool(_EPOCH_LIMIT) and is_training and min(map(self._epoch, fed)) > _EPOCH_LIMIT

    def finished_backward(self) -> None:
        self.modes.trained()
        self.quantizers.trained(may_hook=not self.uses_compile)

    def _epoch(self, current: Pass) -> int:
        """From 1. One pass holds many epochs where its iterator is kept, or is infinite."""
        within = 0
        if current.length is None and (size := current.loader.epoch_samples):
            within = (current.samples - 1) * self.place()[1] // size
        if BATCH_LIMIT and current.length is None:
            within = max(within, (current.steps - 1) // BATCH_LIMIT)
        return self._epochs[current.loader.job] + (not current.is_epoch) + within

    def optimized(self, optimizer: Any) -> None:
        self.weights.stepped(optimizer, self._passes)
        self.journal.amend(layout.OPTIMIZED)

    def _arm(self) -> None:
        """Look at the next forward pass. A hook that stayed would slow every layer."""
        if not self.uses_compile:
            self._probed = 0
            torch.nn.modules.module._global_forward_pre_hooks[_HOOK_KEY] = self._on_forward

    def _disarm(self) -> None:
        torch.nn.modules.module._global_forward_pre_hooks.pop(_HOOK_KEY, None)

    def compiling(self) -> None:
        self.uses_compile = True
        self._disarm()
        self.quantizers.unhook()

    def _on_forward(self, module: torch.nn.Module, inputs: tuple[Any, ...]) -> None:
        is_traced = torch.compiler.is_compiling() or torch._C._is_tracing()
        if not is_traced and (os.getpid() != self._pid or not self._probe(module, inputs)):
            self._disarm()

    @guarded
    def _probe(self, module: torch.nn.Module, inputs: tuple[Any, ...]) -> bool:
        """Returns whether to look at the next call too."""
        if type(module).__module__.startswith(_NOT_MODELS):
            return True
        with self.lock:
            self._probed += 1
            if not torch.is_grad_enabled():
                self.modes.scored(module)
            if (latest := self._latest) is None or (self._probed == 1 and self._has_run_model):
                return False
            if self._probed == 1:
                self._has_run_model = True
                off = layout.FORWARD_GRAD_OFF * (not torch.is_grad_enabled())
                self.journal.amend(layout.FORWARD | off)
                if off and latest.batches == 1 and (count := dropouts(module)):
                    latest.tally["dropouts"] = count
            is_due = latest.batches <= _MEASURED_BATCHES or latest.batches % _MEASURED_EVERY == 0
            # If another thread reads the loader, this may be a layer in the middle of a step.
            if not is_due or self._reader != threading.get_ident():
                return False
            weight = module._parameters.get("weight")
            if weight is None or is_lazy(weight):
                return self._probed < _MOST_PROBED_CALLS
            self._first_weight = shape = tuple(weight.shape)
            if latest.batches == 1 and self._backwards:
                latest.tally["is_other_model"] = shape not in self.weights.shapes
            array = contents.as_array(inputs[0]) if inputs else None
            if array is not None and array.ndim > 1:
                where = f"{type(module).__name__}{list(shape)}"
                for sums in filter(None, map(contents.measure, array[:8])):
                    latest.measure(where, sums, list(array.shape[1:]))
            return False

    @guarded
    def finish(self, *, is_stopped: bool = False) -> None:
        if os.getpid() == self._pid and self._place is not None:
            with self.lock:
                self._pid = 0
                self.statistics.settle(self._place[0])
                self.statistics.look_for_restoring()
                for each in self._open.values():
                    each.flush(self.journal)
                self.journal.event("exit", is_stopped=is_stopped)

    def stop(self) -> None:
        """End this rank, for `--epochs`. The others reach the same step."""
        self.finish(is_stopped=True)
        if threading.current_thread() is threading.main_thread():
            sys.exit(0)
        os._exit(0)


_HOOK_KEY: Any = "pipecert"
