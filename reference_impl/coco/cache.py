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

_SMALL_BYTES = 1 << 20
_HASHED_BYTES = 16 << 20
_SAMPLES, _SAMPLE_BYTES = 64, 16 << 10
_OURS = re.compile(r"\.?(coco-[0-9a-f]{32})\.json(\.lock|\.[0-9a-f]{12}\.tmp)?")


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
        whole_input = ascii((FORMAT_VERSION, request, list(map(_fingerprint, sources))))
        return f"coco-{hashlib.sha256(whole_input.encode()).hexdigest()[:32]}.json"

    target = folder / name()
    if _claim(target):
        return target
    with _lock(target):
        if _claim(target):
            return target
        remove_leftovers(target, idle_seconds=0)  # Their writers held this lock, so are dead.
        _let_clocks_tick(sources)
        # A small result that a power cut spoils is empty, which `_claim` notices.
        durable = sum(source.stat().st_size for source in sources) > _SMALL_BYTES
        with atomic_write(target, durable=durable) as file:
            write(file)
            if name() != target.name:
                changed = " or ".join(map(str, sources))
                raise CocoError(f"{changed}: changed while it was being read; try again")
    _prune(folder)
    return target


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


def _is_hashed_whole(size: int) -> bool:
    return size <= _HASHED_BYTES or os.name != "posix"


def _fingerprint(source: Path) -> str:
    """A hash of the content, or for a large file of samples of it and of its status.

    The status has the time of the last change of any kind, which no program can set back.
    """
    _, inode, size, *times = signature(source)  # The device has another number on each machine.
    try:
        with source.open("rb") as file:
            if _is_hashed_whole(size):
                return hashlib.file_digest(file, "sha256").hexdigest()
            digest = hashlib.sha256(ascii((inode, size, times)).encode())
            for sample in range(_SAMPLES + 1):
                file.seek(max(0, size - _SAMPLE_BYTES) * sample // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
            return digest.hexdigest()
    except OSError as error:
        raise unreadable(source, error) from None


def _let_clocks_tick(sources: Sequence[Path]) -> None:
    """Two changes within one tick of a file system's clock share a time, so read only after it."""
    large = [status for status in map(Path.stat, sources) if not _is_hashed_whole(status.st_size)]
    if large:
        whole_seconds = any(status.st_ctime_ns % 10**9 == 0 for status in large)
        time.sleep(2 if whole_seconds else 0.02)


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
