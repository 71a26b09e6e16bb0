"""Find the team's own line among the frames of the stack."""

from __future__ import annotations

import dis
import functools
import itertools
import linecache
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType

import torch

_OURS = (f"{Path(__file__).parent}/", f"{Path(torch.__file__).parent}/", "<frozen")
_INSTALLED = (sysconfig.get_path("stdlib") + "/", sysconfig.get_path("scripts") + "/")
_STARTED_IN = str(Path.cwd())
_GIVEN = re.compile(
    r"""\s*(?:return |([\w.\[\]"']+)\s*(?::[^=]+)?=)\s*[\w.]+\((?:dataset=)?([\w.]*)"""
)
_HELD_OUT = re.compile(r"(?i)(\b|_)(val|valid|validation|dev|test)_?(data_?)?(loader|dl)$")


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not frame.f_code.co_filename.startswith(_OURS):
            yield frame
        frame = frame.f_back


@functools.cache
def locate(path: str) -> tuple[str, bool]:
    """Its short name, and whether it is the team's."""
    _, installed, within = path.rpartition("-packages/")
    if installed or path.startswith((*_INSTALLED, *_OURS)):
        return within if installed else Path(path).name, False
    return path.removeprefix(_STARTED_IN + "/"), True


def caller() -> tuple[str, bool]:
    """The innermost line outside torch, the team's line above it, and whether both are theirs."""
    lines: list[tuple[str, bool]] = []
    for frame in _frames():
        name, is_theirs = locate(frame.f_code.co_filename)
        if is_theirs or not lines:
            lines.append((f"{name}:{frame.f_lineno}", is_theirs))
        if is_theirs:
            break
    if len(lines) > 1:
        return f"{lines[1][0]} (through {lines[0][0]})", False
    return lines[0] if lines else ("an unknown line", False)


def _their_frames() -> Iterator[FrameType]:
    return (frame for frame in _frames() if locate(frame.f_code.co_filename)[1])


def held_out_name() -> str:
    """The variable or function that gets the loader being built, if it is like `val_loader`."""
    names = []
    for depth, frame in enumerate(itertools.islice(_their_frames(), 2)):
        given = _GIVEN.match(linecache.getline(frame.f_code.co_filename, frame.f_lineno))
        if given and (depth or not _takes_any_split(frame.f_code, given[2])):
            names.append(given[1] or frame.f_code.co_name)
    is_trainings = any(re.search("(?i)train.*(loader|dl)", name) for name in names)
    return "" if is_trainings else next(filter(_HELD_OUT.search, names), "")


def _takes_any_split(code: CodeType, dataset: str) -> bool:
    """`evaluate(model, data)` has one name for its loader, whichever split it is given."""
    is_passed = dataset in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return is_passed and not any("train" in name for name in code.co_varnames)


def callers_caller() -> str:
    """The team's next line above `caller`, which tells apart the loaders that one helper builds."""
    frame = next(itertools.islice(_their_frames(), 1, None), None)
    if frame is None or frame.f_code.co_name == "<module>":
        return ""
    return f"{locate(frame.f_code.co_filename)[0]}:{frame.f_lineno}"


def trainer() -> str:
    """The library that drives the loop, if its habits explain faults."""
    if any("lightning/" in locate(frame.f_code.co_filename)[0] for frame in _frames()):
        return "lightning"
    state = getattr(sys.modules.get("accelerate.state"), "AcceleratorState", None)
    return "accelerate" if getattr(state, "_shared_state", None) else ""


def expects_an_end() -> bool:
    """Whether the code that asks for a batch would take StopIteration for the end of a pass."""
    for frame, _ in zip(_frames(), range(4), strict=False):
        code = frame.f_code
        if "StopIteration" in code.co_names:
            return True
        if code.co_name != "__next__":
            return dis.opname[code.co_code[frame.f_lasti]] in ("FOR_ITER", "SEND", "YIELD_FROM")
    return False
