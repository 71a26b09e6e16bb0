"""The places in torch at which the recorder looks on. Each wrapper calls the original as ever."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import nn
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from torch.utils.data import DataLoader, dataloader, get_worker_info
from torch.utils.data._utils import fetch

from . import layout, shuffles, sites
from .fetching import Witness
from .journal import give_up, guarded, is_broken
from .passes import Pass, Sites
from .rank import BATCH_LIMIT, Rank

Function = Callable[..., Any]
_SLOT = "_pipecert"
_DATA_DIMENSIONS = ("dp", "data", "replica", "shard", "fsdp", "batch", "ep", "expert")


class _Noted(NamedTuple):
    """A batch on its way from a worker, so that one that is never delivered does not count."""

    batch: Any
    notes: bytes


class _Thread(threading.local):
    is_delivering = False
    is_changing_model = False


_thread = _Thread()
_built = Sites()
_rank = Rank(_built)
_wrappers: set[Function] = set()


def _after_fork() -> None:
    global _rank
    parent, _rank = _rank, Rank(_built)
    _rank.uses_compile = parent.uses_compile


@guarded
def _tell(action: Callable[[Rank], Any]) -> Any:
    if get_worker_info() is not None:
        return None
    with _rank.lock:
        return action(_rank)


def _wrap(owner: Any, name: str, wrapper: Function) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    if original not in _wrappers:
        _wrappers.add(replacement)
        setattr(owner, name, replacement)


def install() -> None:
    """Raises, with nothing changed, on a torch that lacks any of these private names."""
    iterator = dataloader._BaseDataLoaderIter
    wanted: list[tuple[Any, str, Function]] = [
        (DataLoader, "__setattr__", _set_attribute),
        (iterator, "__init__", _start_pass),
        (iterator, "_reset", _start_pass),
        (fetch._MapDatasetFetcher, "fetch", _fetch),
        (fetch._IterableDatasetFetcher, "fetch", _fetch),
        (torch.autograd, "backward", _backward),
        (torch.autograd, "grad", _backward),
        (nn.Module, "train", _train),
        (nn.Module, "load_state_dict", _load_state_dict),
        (nn.Module, "__setstate__", _set_state),
        (torch, "compile", _compile),
    ]
    if dist.is_available():
        wanted += [
            (sys.modules["torch.distributed.algorithms.join"].Join, "__enter__", _join),
            (nn.parallel.DistributedDataParallel, "__init__", _wrap_in_ddp),
            (dist.device_mesh.DeviceMesh, "__init__", _make_mesh),
        ]
    needed: list[tuple[Any, str]] = [
        (iterator, "_next_data"),
        (nn.modules.module, "_global_forward_pre_hooks"),
    ]
    for owner, name in needed + [each[:2] for each in wanted]:
        if not hasattr(owner, name):
            raise RuntimeError(f"torch {torch.__version__} has no {owner.__name__}.{name}")
    for owner, name, wrapper in wanted:
        _wrap(owner, name, wrapper)
    register_optimizer_step_pre_hook(_optimizing)
    register_optimizer_step_post_hook(_optimized)
    nn.modules.module.register_module_buffer_registration_hook(_register_buffer)
    shuffles.listen(lambda site, rows: _note("lossy_shuffle", site=site, rows=rows))
    os.register_at_fork(after_in_child=_after_fork)


def _set_attribute(original: Function, loader: Any, name: str, value: Any) -> None:
    """Not `__init__`, which Lightning inspects and StatefulDataLoader does not call."""
    original(loader, name, value)
    if name == "dataset":
        guarded(_built.built)(loader, value)
        if BATCH_LIMIT:
            _wrap(next(c for c in type(loader).__mro__ if "__len__" in vars(c)), "__len__", _length)


def _length(original: Function, loader: Any) -> int:
    """Trainers count on the length to know when to validate."""
    return min(int(original(loader)), BATCH_LIMIT)


def _start_pass(original: Function, iterator: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
    _prepare(iterator, loader)
    original(iterator, loader, *args, **kwargs)


@guarded
def _prepare(iterator: Any, loader: Any) -> None:
    owners = [kind for kind in type(iterator).__mro__ if "_next_data" in vars(kind)]
    _wrap(owners[-2] if len(owners) > 1 else owners[0], "_next_data", _next_data)
    if isinstance(earlier := vars(iterator).get(_SLOT), Pass):
        earlier.has_ended = True
    vars(iterator)[_SLOT] = _tell(lambda rank: rank.catalogue.loader(loader, rank.place()[0]))
    _listen_for_trimming(getattr(sys.modules.get("accelerate.state"), "GradientState", None))


@functools.cache
def _listen_for_trimming(state: Any) -> None:
    """Not at `gather_for_metrics`, which a trainer has bound before its first pass."""
    original: Any = getattr(state, "remainder", None)

    def remainder(instance: Any) -> Any:
        state.remainder = original
        _note("trimmed")
        return original.__get__(instance)

    if isinstance(original, property):
        state.remainder = property(remainder)


def _current_pass(rank: Rank, iterator: Any) -> Pass:
    """A pass begins when its first batch is asked for."""
    current = vars(iterator)[_SLOT]
    if isinstance(current, Pass) and rank.is_asked_anew(current):
        current = current.loader
    if not isinstance(current, Pass):
        current = vars(iterator)[_SLOT] = rank.begin(iterator, current)
    rank.waiting(current)
    return current


def _next_data(original: Function, iterator: Any) -> Any:
    current: Any = _tell(lambda rank: _current_pass(rank, iterator))
    if current and BATCH_LIMIT and current.batches >= BATCH_LIMIT and _may_end(current):
        _tell(lambda rank: rank.ended(current, "cut"))
        raise StopIteration
    outer, _thread.is_delivering = _thread.is_delivering, True
    started = time.perf_counter()
    try:
        data = original(iterator)
    except StopIteration:
        _tell(lambda rank: rank.ended(current, "exhausted"))
        raise
    finally:
        _thread.is_delivering = outer
    if type(data) is not _Noted:
        if current and not is_broken():
            give_up(layout.UNRECORDED_WORKER)
        return data
    wait = time.perf_counter() - started
    _tell(lambda rank: rank.delivered(current, pickle.loads(data.notes), wait))
    return data.batch


def _may_end(current: Pass) -> bool:
    """To end an infinite pass would crash the code that counts on its going on."""
    if current.length is not None:
        return current.length > BATCH_LIMIT
    return not current.loader.is_infinite and sites.expects_an_end()


def _fetch(original: Function, fetcher: Any, index: Any) -> Any:
    is_awaited = _thread.is_delivering or get_worker_info() is not None
    witness = _witness(fetcher) if is_awaited else None
    if witness is None:
        return original(fetcher, index)
    try:
        with witness.watching(fetcher, index):
            batch = original(fetcher, index)
    except StopIteration:
        if witness.visits and fetcher.drop_last:
            _note("dropped", count=len(witness.visits))
        raise
    notes = guarded(pickle.dumps)(witness.notes)
    return batch if notes is None else _Noted(batch, notes)


@guarded
def _witness(fetcher: Any) -> Witness:
    if _SLOT not in vars(fetcher):
        vars(fetcher)[_SLOT] = Witness(fetcher)
    witness: Witness = vars(fetcher)[_SLOT]
    return witness


@guarded
def _note(kind: str, **fields: Any) -> None:
    """No batch carries this, so a worker writes it itself."""
    with _rank.lock:
        _rank.journal.event(kind, **fields)


def _backward(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    if torch.compiler.is_compiling() or torch._C._current_graph_task_id() >= 0:
        return original(*args, **kwargs)
    if _tell(Rank.starting_backward):
        _rank.stop()
    result = original(*args, **kwargs)
    _tell(Rank.finished_backward)
    return result


def _optimizing(*_: Any) -> None:
    if not torch.compiler.is_compiling():
        _tell(lambda rank: rank.weights.stepping())


def _optimized(optimizer: Any, *_: Any) -> None:
    if not torch.compiler.is_compiling():
        _tell(lambda rank: rank.optimized(optimizer))


def _register_buffer(module: nn.Module, name: str, buffer: Any) -> None:
    if torch.compiler.is_compiling():
        return
    if name in ("running_mean", "min_val"):
        _tell(lambda rank: rank.statistics.add(module, name))
    if "min" in name or "max" in name:
        _tell(lambda rank: rank.quantizers.add(module, name, buffer))


def _set_state(original: Function, module: nn.Module, /, state: Any) -> None:
    """A copied or unpickled layer registers no buffers."""
    original(module, state)
    if not torch.compiler.is_compiling() and (names := vars(module).get("_buffers")):
        _tell(lambda rank: rank.statistics.add(module, *names))


def _change_model(change: Callable[[], Any], model: nn.Module, mode: bool | None) -> Any:
    if torch.compiler.is_compiling() or _thread.is_changing_model:
        return change()
    _tell(lambda rank: rank.changing_model(model, mode))
    _thread.is_changing_model = True
    try:
        return change()
    finally:
        _thread.is_changing_model = False
        _tell(Rank.changed_model)


def _train(original: Function, model: nn.Module, /, mode: bool = True) -> Any:
    return _change_model(lambda: original(model, mode), model, bool(mode))


def _load_state_dict(original: Function, model: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
    return _change_model(lambda: original(model, *args, **kwargs), model, None)


def _compile(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A global forward hook would make it warn and recompile, so from now on there is none."""
    if not torch.compiler.is_compiling():
        _rank.compiling()
        _hide_from_dynamo()
    return original(*args, **kwargs)


@functools.cache
def _hide_from_dynamo() -> None:
    """After a graph break it would otherwise compile the recorder's own frames."""
    globals()["_tell"] = torch.compiler.disable(_tell)
    with contextlib.suppress(ImportError, AttributeError):
        from torch._dynamo import trace_rules

        trace_rules.add(__name__.partition(".")[0])


def _join(original: Function, /, *args: Any) -> Any:
    _tell(lambda rank: rank.journal.event("join"))
    return original(*args)


def _wrap_in_ddp(original: Function, ddp: Any, /, *args: Any, **kwargs: Any) -> None:
    original(ddp, *args, **kwargs)
    _tell(lambda rank: _note_replicas(rank, dist.get_process_group_ranks(ddp.process_group)))


def _make_mesh(original: Function, mesh: Any, /, *args: Any, **kwargs: Any) -> None:
    original(mesh, *args, **kwargs)
    _tell(lambda rank: _note_mesh(rank, mesh))


def _note_mesh(rank: Rank, mesh: Any) -> None:
    """Along a dimension such as `tp`, ranks hold parts of one model, and so share their data."""
    with contextlib.suppress(RuntimeError, AttributeError):
        if (names := mesh.mesh_dim_names) and mesh.mesh.numel() == rank.place()[1]:
            is_data = [any(word in name.lower() for word in _DATA_DIMENSIONS) for name in names]
            first = mesh.mesh[tuple(slice(None) if each else 0 for each in is_data)]
            _note_replicas(rank, first.flatten().tolist())


def _note_replicas(rank: Rank, ranks: list[int]) -> None:
    if rank.place()[0] == 0 and len(ranks) < rank.place()[1]:
        rank.journal.event("replicas", ranks=ranks)
