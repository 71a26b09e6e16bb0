"""Tell the active witness which datasets, files and transforms a sample goes through."""

from __future__ import annotations

import functools
import os
import re
import sys
import threading
import types
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import contents
from .patching import Patch, around

if TYPE_CHECKING:
    from .fetching import Witness

ARCHIVES = (".tar", ".tar.gz", ".tgz")
_FILE_READERS = (("cv2", "imread"), ("torchvision.io.image", "read_file"))
_COMPOSERS = (
    ("torchvision.transforms.transforms", "__call__"),
    ("torchvision.transforms.v2._container", "forward"),
)


class _Active(threading.local):
    witness: Witness | None = None


active = _Active()


@dataclass
class Visit:
    """What was touched while one sample was made."""

    places: list[tuple[Any, Any]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    untransformed: list[Any] = field(default_factory=list)


def _on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (witness := active.witness) and not arguments[2] & os.O_ACCMODE:
        witness.opened(arguments[0])
    elif event == "subprocess.Popen" and (witness := active.witness):
        # A remote shard comes through a pipe from a command that names it.
        for word in re.split(r"""[\s'"?]""", str(arguments[1])):
            if word.endswith(ARCHIVES):
                witness.opened(word)


def _get_item(original: Callable[..., Any], dataset: Any, /, *args: Any, **kwargs: Any) -> Any:
    witness = active.witness
    if witness is None or id(dataset) not in witness.paths or not args:
        return original(dataset, *args, **kwargs)
    return witness.making(original, dataset, *args, **kwargs)


def _read_file(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if args and (witness := active.witness):
        witness.opened(args[0])
    return original(*args, **kwargs)


def _compose(original: Callable[..., Any], transform: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (witness := active.witness) and not witness.visit.files:
        witness.transforming(args[0] if args else kwargs.get("image"))
    return original(transform, *args, **kwargs)


@functools.cache
def listen_for_files() -> None:
    """An audit hook cannot be removed, so only a process that fetches gets one."""
    sys.addaudithook(_on_audit)


def _around_methods(
    values: Iterable[Any], name: str, wrapper: Callable[..., Any]
) -> Iterator[Patch]:
    kinds = set(map(type, values))
    for owner in {next((c for c in k.__mro__ if name in vars(c)), object) for k in kinds}:
        if type(vars(owner).get(name)) is types.FunctionType:
            yield around(owner, name, wrapper)


def patches_for(datasets: Collection[Any]) -> Iterator[Patch]:
    yield from _around_methods(datasets, "__getitem__", _get_item)
    held = (
        contents.attributes(d).get(name) for d in datasets for name in ("transform", "transforms")
    )
    # Such as the Compose of albumentations, or a team's own.
    others = (
        each
        for each in held
        if not any(c.__module__.startswith("torch") for c in type(each).__mro__)
    )
    yield from _around_methods(others, "__call__", _compose)
    for module, name in _FILE_READERS:
        if name in contents.attributes(sys.modules.get(module)):
            yield around(sys.modules[module], name, _read_file)
    for module, name in _COMPOSERS:
        compose = contents.attributes(sys.modules.get(module)).get("Compose")
        if compose and name in vars(compose):
            yield around(compose, name, _compose)
