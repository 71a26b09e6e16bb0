"""What a loader is made of: its datasets, samplers and RNGs. Nothing here changes any of them."""

from __future__ import annotations

import dis
import functools
import math
import random
import re
import sys
import types
from collections import deque
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, IterableDataset, Sampler, Subset

from . import sites
from .contents import attributes, contents_of, digest, leaves

RNGS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)

_MOST_OBJECTS, _MOST_MEMBERS, _DEEPEST = 1500, 64, 9
_PLAIN = (str, bytes, int, float, type(None), np.ndarray, np.generic, torch.Tensor, type)
_TABLES = (list, range, torch.Tensor, np.ndarray)
_ROW_NUMBERS = re.compile(r"_?(ids|idxs?|inds?|indices|index(es)?|rows)")
_WORKING_NAMES = {"iter", "__iter__", "next", "list", "tuple", "sum", "print", "open"}
_WORKING_OPCODES = {"STORE_ATTR", "STORE_GLOBAL", "GET_ITER", "LIST_EXTEND"}


def reachable(root: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The objects that `root` holds or whose code names, nearest first, each with its path."""
    queue, seen = deque([(name, root, 0)]), {id(root)}
    while queue:
        path, value, depth = queue.popleft()
        yield path, value
        if depth < _DEEPEST and len(seen) < _MOST_OBJECTS:
            for step, member in _held_by(value):
                if not issubclass(type(member), _PLAIN) and id(member) not in seen:
                    seen.add(id(member))
                    queue.append(
                        (step if step[0].isidentifier() else path + step, member, depth + 1)
                    )


def _held_by(value: Any) -> list[tuple[str, Any]]:
    kind = type(value)
    if issubclass(kind, (list, tuple, dict)):
        items = dict.items(value) if issubclass(kind, dict) else enumerate(value)
        return [(f"[{k}]", v) for k, v in items] if len(value) <= _MOST_MEMBERS else []
    if kind is types.FunctionType:
        return _named_by(value)
    if kind is types.MethodType:
        return [(".__self__", value.__self__), *_members_named(value.__self__, "cls", None)]
    if kind in (staticmethod, classmethod):
        return [(".__func__", value.__func__)]
    if kind is functools.partial:
        return [(".func", value.func), (".args", value.args), (".keywords", value.keywords)]
    if issubclass(kind, (types.ModuleType, *RNGS)) or kind.__module__ in ("logging", "threading"):
        return []
    held = [(f".{name}", member) for name, member in attributes(value).items()]
    if issubclass(kind, torch.nn.Module):
        held = [(step, member) for step, member in held if "_hooks" not in step]
    for owner in kind.__mro__:
        if _is_theirs(owner.__module__):
            held += [(f".{name}", member) for name, member in vars(owner).items()]
    return held


@functools.cache
def _is_theirs(module: str) -> bool:
    path = attributes(sys.modules.get(module)).get("__file__")
    return module.endswith("_main__") or (isinstance(path, str) and sites.locate(path)[1])


def _named_by(function: types.FunctionType) -> list[tuple[str, Any]]:
    if not sites.locate(function.__code__.co_filename)[1]:
        return [(".__wrapped__", vars(function).get("__wrapped__"))]
    code, known = function.__code__, function.__globals__
    names = _names_in(code)
    named = [(name, known[name]) for name in names if name in known]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            named.append((name, cell.cell_contents))
        except ValueError:
            continue
    named += [member for name, owner in named for member in _members_named(owner, name, names)]
    defaults = (
        (".__defaults__", function.__defaults__),
        (".__kwdefaults__", function.__kwdefaults__),
    )
    return [*named, *defaults]


def _names_in(code: types.CodeType) -> list[str]:
    inner = (each for each in code.co_consts if type(each) is types.CodeType)
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _members_named(owner: Any, path: str, names: list[str] | None) -> list[tuple[str, Any]]:
    """Of a module or a class of the team's. Without `names`, all of them."""
    is_module = type(owner) is types.ModuleType
    if not (is_module or issubclass(type(owner), type)):
        return []
    if not _is_theirs(str(vars(owner).get("__name__" if is_module else "__module__"))):
        return []
    return [(f"{path}.{k}", v) for k, v in vars(owner).items() if names is None or k in names]


def is_dataset(value: Any) -> bool:
    kind = type(value)
    return issubclass(kind, Dataset) or (
        "dataset" in kind.__name__.lower() and hasattr(kind, "__getitem__")
    )


def datasets_in(dataset: Any) -> dict[str, Any]:
    """By their paths, which are the same in a spawned worker."""
    found = {"dataset": dataset}
    for path, value in reachable(dataset, "dataset"):
        if is_dataset(value):
            found[path] = value
        if issubclass(type(value), Subset) and not is_dataset(value.dataset):
            found[f"{path}.dataset"] = value.dataset
    return found


def is_stream(dataset: Any) -> bool:
    return issubclass(type(dataset), IterableDataset)


def length(value: Any) -> int | None:
    """`len(value)`, unless that does work: some samplers shuffle, or advance their epoch, in it."""
    is_indexed = is_dataset(value) and not is_stream(value)
    try:
        return len(value) if is_indexed or _only_reads(value, "__len__") else None
    except Exception:
        return None


def _only_reads(value: Any, method: str, depth: int = 0) -> bool:
    function = getattr(type(value), method, None)
    function = getattr(function, "fget", None) or getattr(function, "func", function)
    if type(function) is not types.FunctionType or (is_dataset(value) and not is_stream(value)):
        return True
    names = set(function.__code__.co_names)
    if depth > _DEEPEST or names & _WORKING_NAMES or _opcodes(function.__code__) & _WORKING_OPCODES:
        return False
    held = attributes(value)
    return all(
        _only_reads(held[name], "__len__", depth + 1)
        and all(_only_reads(held[name], other, depth + 1) for other in names - held.keys())
        if name in held
        else name == method or _only_reads(value, name, depth + 1)
        for name in names
    )


@functools.cache
def _opcodes(code: types.CodeType) -> set[str]:
    return {instruction.opname for instruction in dis.get_instructions(code)}


def stored_rows(dataset: Any) -> Any:
    """The array or list in which a dataset keeps one input per sample, if it has one."""
    size = length(dataset)
    held = [dataset] if not is_dataset(dataset) else list(attributes(dataset).values())
    held += [part for value in held if type(value) is tuple for part in value[:8]]
    tables = [
        value
        for value in held
        if row_size(value) > 1 and (len(value) == size or (size is None and is_stream(dataset)))
    ]
    return max(tables, key=row_size, default=None)


def chosen_rows(dataset: Any) -> tuple[Any, Any]:
    """Where a dataset holds the table of all splits: that, and the numbers of its own rows.

    Numbers that come twice, such as those of users, do not stand for samples.
    """
    held, size = attributes(dataset), length(dataset)
    stores = [each for each in held.values() if type(each) is dict and len(each) <= 16]
    arrays = [v for each in (held, *stores) for v in each.values() if type(v) in _TABLES[2:]]
    table: Any = max(arrays, key=row_size, default=None)
    for name, value in held.items() if size and row_size(table) > 1 else ():
        if _ROW_NUMBERS.fullmatch(name) and type(value) in _TABLES:
            rows = next(leaves([*value] if type(value) is range else value), ("", None))[1]
            if type(value) is list and set(map(type, value)) == {np.int64}:
                rows = np.array(value)
            if isinstance(rows, np.ndarray) and rows.shape == (size,) and rows.dtype.kind in "iu":
                is_within = 0 <= rows.min() <= rows.max() < len(table)
                return table, rows if is_within and len(np.unique(rows)) == size else ()
    return None, ()


def row_size(table: Any) -> int:
    if issubclass(type(table), (torch.Tensor, np.ndarray)):
        is_dense = getattr(table, "layout", torch.strided) == torch.strided
        return math.prod(table.shape[1:]) if is_dense and getattr(table, "is_cpu", True) else 0
    if type(table) is list and table and not is_dataset(table[0]):
        main = contents_of(table[0]).main
        return (
            0 if main is None else int(np.size(main)) if isinstance(main, np.ndarray) else len(main)
        )
    return 0


def listed_beside(path: str, dataset: Any) -> int:
    """The length of the shortest list of files in `dataset` that has `path` in it, or 0."""
    held = (v for _, owner in reachable(dataset, "dataset") for v in attributes(owner).values())
    lists = [v for v in held if type(v) in (list, tuple) and v and isinstance(v[0], str | PathLike)]
    return min((len(files) for files in lists if path in map(str, files)), default=0)


def listed_at(dataset: Any, position: int, files: list[str]) -> list[str]:
    """Those that `dataset` lists for this sample, unlike noise or a background that is mixed in.

    The largest is first, since masks are often alike.
    """
    size = length(dataset) or 0
    lists = [v for v in attributes(dataset).values() if type(v) in (list, tuple) and len(v) == size]
    held = (leaf for each in lists if 0 <= position < size for _, leaf in leaves(each[position]))
    names = {Path(leaf).stem for leaf in held if isinstance(leaf, str)}
    own = [path for path in map(Path, files) if path.stem in names and path.is_file()]
    return [str(path) for path in sorted(own, key=lambda path: -path.stat().st_size)]


def is_slice(rows: Any) -> bool:
    """Whether `rows` is a view of at most half of a larger array, as one rank's share would be."""
    if issubclass(type(rows), torch.Tensor):
        return rows._base is not None and bool(rows._base.numel() >= 1.9 * rows.numel())
    return getattr(getattr(rows, "base", None), "size", 0) >= 1.9 * getattr(rows, "size", 1)


def fingerprint(value: Any) -> int:
    """Of an object's settings and a glimpse of its data: the same wherever it is built alike."""
    held = {"": value} if type(value) in _TABLES else attributes(value)
    return digest([type(value).__name__, *(part for v in held.values() for part in _glimpse(v))])


def settings(dataset: Any) -> int:
    """Of the numbers, words and transforms that the datasets within `dataset` hold just now."""
    held = (v for each in datasets_in(dataset).values() for v in attributes(each).values())
    plain = (bool, int, float, str)
    return digest(v if type(v) in plain else id(v) * callable(v) for v in held)


def holdings(dataset: Any) -> int:
    """Of its arrays and lists alone. Settings and folders may differ from rank to rank."""
    held = attributes(dataset).values() if is_dataset(dataset) else [dataset]
    tables = [
        v for v in held if issubclass(type(v), (list, tuple, range, np.ndarray, torch.Tensor))
    ]
    # A flat array of bytes is a list of records that was pickled, paths and all.
    tables = [t for t in tables if "uint8" not in str(getattr(t, "dtype", "")) or t.ndim > 1]
    parts = (part for table in tables for part in _glimpse(table))
    names = (part.rpartition("/")[2] if isinstance(part, str) else part for part in parts)
    return digest([length(dataset), *names])


def data_key(dataset: Any) -> int:
    """Equal for two objects that hold the same samples, or 0 where that cannot be seen."""
    held = {k: v for k, v in attributes(dataset).items() if not re.search("aug|transform", k)}
    glimpses = [list(_glimpse(value)) for value in held.values() if value is not None]
    if not glimpses or not all(glimpses):
        return 0
    return digest([type(dataset).__qualname__, *(part for each in glimpses for part in each)])


def _glimpse(value: Any, depth: int = 0) -> Iterator[Any]:
    kind = type(value)
    if kind in (str, int, float, bool, range) or kind.__module__.startswith("pathlib"):
        yield str(value)[:1000]
    elif issubclass(kind, (torch.Tensor, np.ndarray)) and value.ndim and len(value):
        yield tuple(value.shape)
        if (
            getattr(value, "is_cpu", True)
            and getattr(value, "layout", torch.strided) == torch.strided
        ):
            few = value[:: max(1, len(value) // 16)] if value.ndim == 1 else value[0][:256]
            yield from (leaf for _, leaf in leaves(few))
    elif kind.__name__ in ("DataFrame", "Series") and kind.__module__.startswith("pandas"):
        yield value.shape
        yield from (leaf for _, leaf in leaves(value.iloc[:: len(value) // 16 + 1].to_numpy()))
    elif kind in (list, tuple, dict) and depth < 3:
        items = list(value.values()) if kind is dict and len(value) <= 16 else value
        if type(items) is not dict:
            for item in items[:: max(1, len(items) // 16)]:
                yield from _glimpse(item, depth + 1)


def sampler_chain(loader: Any) -> list[dict[str, Any]]:
    """Whatever chooses or divides the samples, outermost first, with its numeric settings."""
    if is_stream(loader.dataset):
        parts = [loader.dataset]
    else:
        parts = [loader.sampler if loader.batch_sampler is None else loader.batch_sampler]
    for part in parts:
        for name, held in attributes(part).items():
            is_part = issubclass(type(held), Sampler) or (
                name.endswith("sampler") and hasattr(type(held), "__iter__")
            )
            is_wrapper = is_dataset(held) and (is_stream(held) or "_sampler" in attributes(held))
            if (is_part or is_wrapper) and len(parts) < 8 and not any(held is p for p in parts):
                parts.append(held)
    return [_described(part) for part in parts if is_stream(part) or not is_dataset(part)]


def _described(part: Any) -> dict[str, Any]:
    held = {name.lstrip("_"): value for name, value in attributes(part).items()}
    if type(part) is range:
        held = {"world_size": part.step, "indices": part}
    elif issubclass(type(part), (list, tuple, np.ndarray, torch.Tensor)):
        held = {"indices": part}
    numbers = {
        name: float(value)
        for name, value in held.items()
        if issubclass(type(value), (int, float, np.integer)) and abs(value) < 1e15
    }
    tables = {
        name: len(value)
        for name, value in held.items()
        if issubclass(type(value), (list, tuple, range, np.ndarray, torch.Tensor))
        and getattr(value, "ndim", 1) > 0
    }
    source = held.get("data_source", held.get("dataset"))
    is_torchs = type(part).__module__.startswith("torch.utils.data.") and not is_stream(part)
    return {
        "dataset_length": length(source) if is_torchs and is_dataset(source) else None,
        "kind": type(part).__name__,
        "length": length(part),
        "is_sized": hasattr(type(part), "__len__"),
        "is_dataset": is_stream(part),
        "numbers": dict(list(numbers.items())[:32]),
        "tables": dict(list(tables.items())[:32]),
        "indices": digest(_glimpse(held["indices"])) if "indices" in tables else 0,
    }


def random_transforms(dataset: Any) -> list[str]:
    """torchvision's transforms in `dataset` that certainly change a sample at random."""
    certain = ("Flip", "RandomResizedCrop", "RandomCrop", "Augment", "Erasing", "Grayscale")
    return sorted(
        {
            type(value).__name__
            for _, value in reachable(dataset, "dataset")
            if type(value).__module__.startswith("torchvision.transforms")
            and type(value).__name__.startswith(("Rand", "Auto", "Trivial"))
            and any(word in type(value).__name__ for word in certain)
            and 0 < attributes(value).get("p", 0.5) < 1
        }
    )
