"""A folder of results named by their whole input, which many processes can share."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from pipecert.reference_impl.atomic import atomic_write, remove_leftovers
from pipecert.reference_impl.coco.errors import CocoError
from pipecert.reference_impl.coco.rewriting import ENDING
from pipecert.reference_impl.coco.source import signature, unreadable

# Part of every name. Raise it when the same input comes to give another output.
FORMAT_VERSION = 1
LIFETIME_SECONDS = 30 * 24 * 3600

_LARGE_BYTES = 1 << 20
_SETTLED_SECONDS = 2.0  # The coarsest clock of a file system.
_OURS = re.compile(r"\.?(coco-[0-9a-f]{32})\.(json|sha256)(\.lock|\.[0-9a-f]{12}\.tmp)?")


def default_cache_dir() -> Path:
    if chosen := os.environ.get("PIPECERT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pipecert"


def cached_result(
    folder: Path, sources: Sequence[Path], request: str, write: Callable[[BinaryIO], object]
) -> Path:
    """The file for this content of `sources` and this `request`. One process calls `write`."""
    folder = folder.absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        advice = "choose another with cache_dir or PIPECERT_CACHE"
        raise CocoError(f"{folder}: cannot be the cache: {error.strerror}; {advice}") from None

    def name() -> str:
        return _name(request, [_digest(source, folder) for source in sources]) + ".json"

    target = folder / name()
    if _claim(target):
        return target
    with _lock(target):
        if _claim(target):
            return target
        remove_leftovers(target, idle_seconds=0)  # Their writers held this lock, so are dead.
        # A small result that a power cut spoils is empty, which `_claim` notices.
        durable = sum(source.stat().st_size for source in sources) > _LARGE_BYTES
        with atomic_write(target, durable=durable) as file:
            write(file)
            if name() != target.name:
                changed = " or ".join(map(str, sources))
                raise CocoError(f"{changed}: changed while it was being read; try again")
    _prune(folder)
    return target


def _name(*parts: object) -> str:
    return "coco-" + hashlib.sha256(ascii((FORMAT_VERSION, parts)).encode()).hexdigest()[:32]


def _lock(target: Path) -> contextlib.AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(f"{target}.lock")


def _claim(target: Path) -> bool:
    """Whether the result is there and whole. If so, its lifetime starts again."""
    try:
        with target.open("rb") as file:
            file.seek(-len(ENDING), os.SEEK_END)
            whole = file.read() == ENDING
    except OSError:
        return False
    with contextlib.suppress(OSError):  # Another user's file may be read and not touched.
        os.utime(target, ns=(time.time_ns(), target.stat().st_mtime_ns))
    return whole


def _digest(source: Path, folder: Path) -> str:
    """The hash of the content. That of a large file is kept for as long as the file is unchanged.

    A file that was written a moment ago can change again within one tick of its clock, and so is
    hashed every time.
    """
    before = signature(source)
    *_, size, modified_ns, changed_ns = before
    if size <= _LARGE_BYTES or time.time() - max(modified_ns, changed_ns) / 1e9 < _SETTLED_SECONDS:
        return _hash(source)
    note = folder / f"{_name(str(source.resolve()), before)}.sha256"
    if digest := _noted(note):
        return digest
    with _lock(note):
        if digest := _noted(note):
            return digest
        digest = _hash(source)
        if signature(source) == before:
            with atomic_write(note, durable=False) as file:
                file.write(digest.encode())
    return digest


def _noted(note: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        digest = note.read_text(encoding="ascii")
        return digest if len(digest) == 64 else None
    return None


def _hash(source: Path) -> str:
    try:
        with source.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(source, error) from None


def _prune(folder: Path) -> None:
    """Delete our own files of each result that nobody has asked for within the lifetime."""
    groups: dict[str, list[Path]] = {}
    last_used: dict[str, float] = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            if ours := _OURS.fullmatch(entry.name):
                with contextlib.suppress(OSError):
                    status = entry.stat()
                    used = max(status.st_atime, status.st_mtime, last_used.get(ours[1], 0))
                    last_used[ours[1]] = used
                    groups.setdefault(ours[1], []).append(Path(entry.path))
    for name, paths in groups.items():
        if time.time() - last_used[name] > LIFETIME_SECONDS:
            for path in paths:
                with contextlib.suppress(OSError):
                    path.unlink()
