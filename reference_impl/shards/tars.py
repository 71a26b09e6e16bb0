"""Read a webdataset tar, and refuse one that is damaged.

`tarfile`, and so webdataset, takes a bad or missing header for the end of the archive. A shard
that was cut short then loses its other samples without a word.
"""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh91AY&SY": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
# As in webdataset: the key ends at the first dot of the file's own name.
_KEY_AND_FIELD = re.compile(r"((?:.*/)?[^./]+)\.([^/]*)", re.DOTALL)
_METADATA = re.compile(r"__[^/]*__($|/)")
_URL = re.compile(r"pipe:|[a-z][a-z0-9+]*://")


class ShardError(OSError):
    """A shard is missing, damaged, or not of the stated size. The message names it."""


def is_url(shard: str) -> bool:
    return _URL.match(shard) is not None


def count_samples(shard: str | os.PathLike[str]) -> int:
    """The number of samples in a shard, from a pass over its headers. Raises `ShardError`."""
    shard = os.fspath(shard)
    with _opened(shard) as tar:
        return 1 + max((position for position, *_ in _members(tar)), default=-1)


def read_samples(shard: str, start: int, stop: int, size: int) -> Iterator[dict[str, Any]]:
    """Samples `start` to `stop` of a shard that should hold `size`."""
    sample: dict[str, Any] = {}
    count = 0
    with _opened(shard) as tar:
        for position, key, field, member in _members(tar):
            if position == count:
                count += 1
                if sample:
                    yield sample
                if position == stop < size:
                    return
                sample = {"__key__": key, "__url__": shard} if start <= position < stop else {}
            if sample:
                sample[field] = tar.extractfile(member).read()
    if count != size:
        raise ShardError(f"the shard {shard} holds {count} samples, not the {size} expected")
    if sample:
        yield sample


class _StrictHeader(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(f"it is cut short, damaged or no tar file ({error})") from None


@contextmanager
def _opened(shard: str) -> Iterator[Any]:
    try:
        with ExitStack() as stack:
            if is_url(shard):
                from webdataset import gopen

                file, mode = gopen(shard), "r|*"
                stack.callback(_close_quietly, file)
            else:
                file, mode = stack.enter_context(Path(shard).open("rb")), "r:"
                head = file.peek(16)
                for magic, decompressor in _DECOMPRESSORS.items():
                    if head.startswith(magic):
                        file = stack.enter_context(decompressor(file))
            yield stack.enter_context(tarfile.TarFile.open(None, mode, file, tarinfo=_StrictHeader))  # type: ignore[call-overload]
    except (OSError, EOFError, ValueError, tarfile.TarError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ShardError(f"cannot read the shard {shard}: {reason}") from error


def _close_quietly(pipe: Any) -> None:
    # A command fails when its reader stops early. One that gave too little is noticed anyway.
    pipe.ignore_errors = True
    with suppress(OSError):
        pipe.close()


def _members(tar: Any) -> Iterator[tuple[int, str, str, tarfile.TarInfo]]:
    """Each file of a sample, with that sample's position and key, and its own field name."""
    position, key = -1, None
    fields: set[str] = set()
    while (member := tar.next()) is not None:
        tar.members.clear()
        parts = _KEY_AND_FIELD.fullmatch(member.name)
        if member.isdir() or parts is None or _METADATA.match(member.name):
            continue
        if not member.isreg():
            raise tarfile.ReadError(f"{member.name} is a link or a device; use tar --dereference")
        field = parts[2].lower()
        # A field that comes again starts a new sample: web-scale sets do repeat keys.
        if parts[1] != key or field in fields:
            position, key, fields = position + 1, parts[1], set()
        fields.add(field)
        yield position, parts[1], field, member
    # Reading on also makes gzip compare its checksum.
    while rest := tar.fileobj.read(1 << 16):
        if rest.strip(b"\0"):
            raise tarfile.ReadError("data follows its end mark, so it has a hole or is two tars")
