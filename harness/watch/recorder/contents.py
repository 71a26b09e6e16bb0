"""Hash and measure a sample of any shape, without running any code of its own."""

from __future__ import annotations

import functools
import hashlib
import math
import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

from . import layout

Array = np.ndarray[Any, Any]

try:
    from xxhash import xxh3_64 as _hasher
except ImportError:  # The command's interpreter need not be pipecert's.
    _hasher = functools.partial(hashlib.blake2b, digest_size=8)  # type: ignore[misc,assignment]

_INPUT_NAMES = re.compile(r"pixel_values|input_(ids|values|features)|images?|img|inputs?|x|audio")
_LABEL_NAMES = re.compile(r"(class_|gt_)?(labels?|class(es)?)|cls|targets?|y")
_KEY_NAMES = re.compile(r"__key__|__url__|(file_?name|im_file|(file|image|img|audio)?_?path)")
_NUMBERS = (bool, int, float, np.number, np.bool_)
_DEEPEST, _MOST_LEAVES = 6, 512
_SKETCH = 48
_DISTINCTIVE_BITS, _VARIED_BITS = 96, 32
_LARGEST_HASHED_FILE = 8 << 20


def digest(parts: Iterable[Any]) -> int:
    """64 bits, and never 0."""
    hasher = _hasher()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(part.ravel().view(np.uint8).data)
        else:
            hasher.update(part if isinstance(part, bytes) else ascii(part).encode())
    return int.from_bytes(hasher.digest(), "little") or 1


def as_array(value: Any) -> Array | None:
    """A view of numbers that lie in main memory."""
    if isinstance(value, torch.Tensor):
        if not value.is_cpu or value.layout != torch.strided or value.is_nested:
            return None
        try:
            # Unlike `numpy()`, this leaves the tensor free to be resized.
            plain = value.detach() if value.requires_grad else value
            return np.from_dlpack(plain.float() if plain.dtype == torch.bfloat16 else plain)
        except (BufferError, RuntimeError, TypeError):
            return None
    return np.asarray(value) if isinstance(value, np.ndarray) and value.dtype != object else None


def leaves(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The arrays, texts and numbers within `value`, each with the nearest name above it."""
    if isinstance(value, (str, bytes)):
        yield name, value
    elif isinstance(value, _NUMBERS):
        yield name, value.item() if isinstance(value, np.generic) else value
    elif issubclass(type(value), torch.Tensor) or (
        isinstance(value, np.ndarray) and value.dtype != object
    ):
        array = as_array(value)
        yield name, array.item() if array is not None and array.ndim == 0 else array
    elif isinstance(value, PurePath):
        yield name, str(value)
    elif (pil := sys.modules.get("PIL.Image")) and isinstance(value, pil.Image):
        yield name, np.asarray(value)
    elif isinstance(value, list) and value and set(map(type, value)) <= {int, float}:
        yield name, as_array(np.asarray(value))
    elif depth < _DEEPEST:
        for key, member in _members(value, name)[:_MOST_LEAVES]:
            yield from leaves(member, key, depth + 1)


def _members(value: Any, name: str) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [(key if isinstance(key, str) else name, item) for key, item in dict.items(value)]
    if isinstance(value, (list, tuple, np.ndarray)):
        return [(name, item) for item in value[:_MOST_LEAVES]]
    if callable(value):
        return []
    slots = [slot for slot in getattr(type(value), "__slots__", ()) if hasattr(value, slot)]
    return [*attributes(value).items(), *((slot, getattr(value, slot)) for slot in slots)]


def attributes(value: Any) -> dict[str, Any]:
    """What `value` itself holds. Its `__getattr__` is never asked."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}


@dataclass
class Contents:
    """`main` is the model's input, as far as names and order tell. `keys` name the sample."""

    content: int = 0
    scalars: int = 0
    main: Any = None
    url: str = ""
    keys: list[str] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    is_twinned: bool = False


def contents_of(sample: Any) -> Contents:
    found, bulk, scalars = Contents(), [], []
    is_whole = True
    for name, leaf in leaves(sample):
        if leaf is None:
            is_whole = False
        elif isinstance(leaf, str) and _KEY_NAMES.fullmatch(name):
            found.keys.append(leaf)
            found.url = leaf if name == "__url__" else found.url
        elif isinstance(leaf, _NUMBERS) or _is_path(leaf) or _size(leaf) <= 1:
            scalars.append((name, leaf))
        else:
            bulk.append((name, leaf))
    if is_whole and (bulk or scalars):
        found.content = digest(leaf for _, leaf in bulk or scalars)
    found.main = _main(bulk)
    words = [leaf for _, leaf in bulk if leaf is not found.main and _is_words(leaf)]
    found.scalars = digest([*(leaf for _, leaf in scalars), *words]) & 0xFFFFFFFF
    found.labels = _labels(sample, scalars, bulk)
    found.is_twinned = len(bulk) == 3 and _is_twinned([leaf for _, leaf in bulk])
    return found


def _is_twinned(parts: list[Any]) -> bool:
    """An input, its target and a mask are no triplet."""
    if len({getattr(part, "shape", type(part)) for part in parts}) > 1:
        return False
    few = [spread(p, _SKETCH).tolist() if isinstance(p, np.ndarray) else p for p in parts]
    is_likely = few[0] in few[1:] or few[1] == few[2]
    if not is_likely or min(len(set(map(str, values))) for values in few) <= 2:
        return False
    return len({digest([part]) for part in parts}) == 2


def _size(leaf: Any) -> int:
    return int(leaf.size) if isinstance(leaf, np.ndarray) else len(leaf)


def _is_words(leaf: Any) -> bool:
    """A caption or a transcript, which augmentation leaves alone."""
    return not isinstance(leaf, np.ndarray) or (leaf.ndim == 1 and leaf.dtype.kind == "i")


def _is_path(leaf: Any) -> bool:
    return isinstance(leaf, str) and bool(re.fullmatch(r"\S{1,300}\.\w{2,4}|pipe:.+", leaf))


def _main(bulk: list[tuple[str, Any]]) -> Any:
    if len(bulk) == 1:
        return bulk[0][1]
    named = [leaf for name, leaf in bulk if name and _INPUT_NAMES.fullmatch(name)]
    unnamed = [leaf for name, leaf in bulk if not name and isinstance(leaf, np.ndarray)]
    likely = named + unnamed
    return likely[0] if likely else max((leaf for _, leaf in bulk), key=_size, default=None)


def _labels(sample: Any, scalars: list[tuple[str, Any]], bulk: list[tuple[str, Any]]) -> list[int]:
    """The class of the sample, or those of the objects in an image."""
    if type(sample) is tuple and len(sample) > 1 and type(sample[1]) is int:
        return [sample[1]]
    has_image = any(isinstance(leaf, np.ndarray) and leaf.ndim == 3 for _, leaf in bulk)
    candidates = scalars + bulk * has_image
    named = [leaf for name, leaf in candidates if _LABEL_NAMES.fullmatch(name)]
    if not named and isinstance(sample, (tuple, list)) and len(sample) > 1:
        second = sample[1]
        named = [leaf for _, leaf in leaves(second)] if not isinstance(second, dict) else []
        named = [leaf for leaf in named if isinstance(leaf, int)]
    values = (
        np.ravel(named[0]) if named and np.size(named[0]) == len(np.atleast_1d(named[0])) else ()
    )
    numbers = [v.item() for v in values[:_MOST_LEAVES] if isinstance(v, np.number)]
    return [int(number) for number in numbers if float(number).is_integer()]


def spread(array: Array, count: int) -> Array:
    """About `count` values from all over `array`. An odd step does not follow rows or channels."""
    step = array.size // count
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    picked: Array = flat[:: step + (1 - step % 6) % 6 if step > 1 else 1]
    return picked


def distinction(main: Any) -> int:
    """A sample's flags. A short sentence or a row of a few categories is not distinctive."""
    if main is None:
        return 0
    values = spread(main, _SKETCH).tolist() if isinstance(main, np.ndarray) else main[:256]
    if len(set(values)) > 24:
        return layout.DISTINCTIVE
    counts = Counter(values).values()
    bits = sum(count * math.log2(len(values) / count) for count in counts)
    if len(counts) > 3 and _size(main) > len(values):
        bits *= _size(main) / len(values)
    if bits >= _DISTINCTIVE_BITS:
        return layout.DISTINCTIVE
    is_tokens = isinstance(values[0], int)
    span = max(values) - min(values) + 1 if is_tokens else 32 * isinstance(values[0], str)
    is_varied = len(counts) * math.log2(span or 1) >= _VARIED_BITS
    return layout.VARIED * is_varied | layout.BLANK * (len(counts) == 1)


def measure(array: Any) -> list[float] | None:
    """Of a sample of an input: count, sum, sum of squares, negative ones, least and greatest."""
    if not isinstance(array, np.ndarray) or not (array.dtype.kind == "f" or array.dtype == "u1"):
        return None
    values = spread(array, 1024).astype(np.float64)
    values = values[np.abs(values) < 1e100]
    if values.size < 2 or (low := values.min()) == (high := values.max()):
        return None
    sums = [values.size, values.sum(), np.square(values).sum(), (values < 0).sum(), low, high]
    return [float(number) for number in sums]


def look(main: Any, sums: list[float] | None) -> list[float]:
    """An input's height and width, or 0 and its length; then its mean and deviation, if any."""
    shape: tuple[int, ...] = getattr(main, "shape", ())
    if len(shape) == 3:
        size = shape[:2] if shape[2] <= 4 < shape[0] else shape[1:]
    else:
        size = 0, _size(main)
    if not sums:
        return [*size]
    mean = sums[1] / sums[0]
    deviation = math.sqrt(max(sums[2] / sums[0] - mean * mean, 0))
    return [*size, float(f"{mean:.3g}"), float(f"{deviation:.3g}")]


def add_measures(first: list[float] | None, second: list[float] | None) -> list[float] | None:
    if not first or not second:
        return first or second
    sums = [a + b for a, b in zip(first[:4], second[:4], strict=True)]
    return [*sums, min(first[4], second[4]), max(first[5], second[5])]


def file_digest(path: str) -> int:
    """Of its bytes, so that a copy under another name is known. 0 if it is no regular file."""
    try:
        status = os.stat(path)  # noqa: PTH116
        if not stat.S_ISREG(status.st_mode):
            return 0
        if status.st_size > _LARGEST_HASHED_FILE:
            return digest([os.path.realpath(path)])
        return _bytes_digest(path, status.st_size, status.st_mtime_ns, status.st_ino)
    except (OSError, ValueError):
        return 0


@functools.lru_cache(maxsize=256)
def _bytes_digest(path: str, size: int, *version: int) -> int:
    file = os.open(path, os.O_RDONLY)
    try:
        return digest([os.read(file, size)])
    finally:
        os.close(file)


def split_batch(item: Any, size: int | None) -> list[Any]:
    """The samples of an item that a dataset may have batched itself."""
    if isinstance(item, list) and item and all(isinstance(each, (dict, tuple)) for each in item):
        return item
    is_dict = isinstance(item, dict)
    names = list(item) if is_dict else []
    parts = list(item.values()) if is_dict else item if isinstance(item, (list, tuple)) else [item]
    arrays = [part for part in parts if isinstance(part, (torch.Tensor, np.ndarray))]
    lists = [part for part in parts if isinstance(part, list)]
    if len(arrays) + len(lists) < len(parts) or not all(array.ndim for array in arrays):
        return [item]
    lengths = {len(part) for part in parts}
    looks_batched = any(array.ndim > 1 for array in arrays) and (
        len(parts) > 1 or arrays[0].ndim != 3
    )
    if len(lengths) != 1 or not (lengths == {size} if size else looks_batched) or lengths == {0}:
        return [item]
    rows = zip(*parts, strict=True)
    return [dict(zip(names, row, strict=True)) if is_dict else row for row in rows]
