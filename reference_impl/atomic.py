"""Write a file so that readers see the old content or all of the new, and never a part."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def atomic_write(target: str | os.PathLike[str], *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `target` when the block ends without an error.

    Missing folders are made, a link is written through, and a replaced file keeps its
    permissions. `durable=False` saves the wait for the disk, and is safe against a kill but
    not against a power cut.
    """
    existing = _mode(Path(target))
    if existing is not None and not stat.S_ISREG(existing):
        # A device or a pipe, such as /dev/stdout, must not be renamed over. A folder raises.
        with Path(target).open("wb") as stream:
            yield stream
        return
    path = Path(os.path.realpath(target))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{_prefix(path)}{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("xb", buffering=1 << 18) as file:
            if existing is not None:
                temporary.chmod(stat.S_IMODE(existing))
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError) and error.filename == str(temporary):
            error.filename = os.fspath(target)
        raise


def remove_leftovers(target: str | os.PathLike[str], *, idle_seconds: float) -> None:
    """Delete the temporary files of killed writers of `target` that have lain idle so long."""
    path = Path(os.path.realpath(target))
    ours = re.compile(re.escape(_prefix(path)) + r"[0-9a-f]{12}\.tmp")
    with contextlib.suppress(OSError), os.scandir(path.parent) as entries:
        for entry in entries:
            if ours.fullmatch(entry.name) and time.time() - entry.stat().st_mtime >= idle_seconds:
                Path(entry.path).unlink()


def _prefix(path: Path) -> str:
    return f".{path.name[:56]}."  # Short enough for any file system, even in 4-byte characters.


def _mode(path: Path) -> int | None:
    try:
        return path.stat().st_mode
    except FileNotFoundError:
        return None
