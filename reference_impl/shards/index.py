"""Where each sample lies in a plain tar, kept in a file of the cache.

An index holds a record per sample, then the offset of each record and of the records' end, then
a footer with a checksum. It is read a few bytes at a time, so all processes share the system's one
copy. Its name is a hash of the shard's path, size, inode and times, so a changed shard has none.
"""

from __future__ import annotations

import hashlib
import itertools
import os
import struct
import sys
import time
import zlib
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from filelock import FileLock

from pipecert.reference_impl.atomic import atomic_write
from pipecert.reference_impl.shards.opening import decompressor_of, open_bytes
from pipecert.reference_impl.shards.tars import ShardError, members, opened

# Part of every name. Raise it when the layout changes.
FORMAT_VERSION = 1

_FOOTER = struct.Struct("<QQ16s")
_BOUNDS = struct.Struct("<QQ")
_CHECKSUM = struct.Struct("<I")
_MOST_RECORD_BYTES = 64 << 20
# File systems stamp a change with the time of their clock's last tick.
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000

# A sample's key, and the field name, offset and length of each of its files.
_Record = tuple[bytes, list[tuple[bytes, int, int]]]
_decode = msgspec.msgpack.Decoder(_Record).decode


class DisturbedError(ShardError):
    """The shard or its index changed just while it was in use, so another try may succeed."""


class Layout(NamedTuple):
    """An index's footer. Shards with equal ones have the same files in the same places."""

    samples: int
    table_offset: int
    digest: bytes


class ShardIndex:
    """The index of the shard at the real path `shard`, as that is now."""

    def __init__(self, shard: str, folder: Path) -> None:
        self._shard = shard
        self._stamp = _stamp(os.stat(shard))  # noqa: PTH116
        name = hashlib.blake2b(repr((shard, self._stamp)).encode(), digest_size=16).hexdigest()
        self._path = f"{folder}/tar{FORMAT_VERSION}-{name}.index"

    def layout(self, *, wait: bool = True, rebuild: bool = False) -> Layout:
        """Builds the index if need be. Unless `wait`, raises `Timeout` while another does."""
        if not rebuild and (found := self._stored_layout()) is not None:
            return found
        Path(self._path).parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self._path}.lock", timeout=-1 if wait else 0):
            return (None if rebuild else self._stored_layout()) or self._build()

    def read(self, layout: Layout, number: int, url: str) -> dict[str, Any] | None:
        """A sample, or None if the shard no longer has `layout`."""
        for rebuild in False, True:
            # The cache may have been cleared or damaged, or the shard touched by a backup.
            if self.layout(rebuild=rebuild) != layout:
                return None
            if (sample := self._sample(layout, number, url)) is not None:
                return sample
        raise DisturbedError(f"the shard {url} or its index changed while it was being read")

    def _sample(self, layout: Layout, number: int, url: str) -> dict[str, Any] | None:
        if (record := self._record(layout, number)) is None:
            return None
        key, files = record
        with open(self._shard, "rb", buffering=0) as file:  # noqa: PTH123
            sample: dict[str, Any] = {"__key__": _text(key), "__url__": url}
            for field, offset, length in files:
                sample[_text(field)] = content = os.pread(file.fileno(), length, offset)
                if len(content) != length:
                    return None
            return sample if _stamp(os.fstat(file.fileno())) == self._stamp else None

    def _record(self, layout: Layout, number: int) -> _Record | None:
        try:
            with open(self._path, "rb", buffering=0) as file:  # noqa: PTH123
                bounds = os.pread(file.fileno(), _BOUNDS.size, layout.table_offset + 8 * number)
                start, end = _BOUNDS.unpack(bounds)
                last = min(layout.table_offset, start + _MOST_RECORD_BYTES)
                if not start + _CHECKSUM.size < end <= last:
                    return None
                content = os.pread(file.fileno(), end - start, start)
        except (FileNotFoundError, struct.error):
            return None
        record, checksum = content[: -_CHECKSUM.size], content[-_CHECKSUM.size :]
        return _decode(record) if checksum == _checksum(record, number) else None

    def _stored_layout(self) -> Layout | None:
        try:
            with Path(self._path).open("rb") as file:
                file.seek(-_FOOTER.size - _CHECKSUM.size, os.SEEK_END)
                footer, checksum = file.read(_FOOTER.size), file.read()
        except OSError:
            return None
        return Layout(*_FOOTER.unpack(footer)) if checksum == _checksum(footer, 0) else None

    def _build(self) -> Layout:
        self._outwait_last_change()
        offsets, digest = array("Q", [0]), hashlib.blake2b(digest_size=16)
        with atomic_write(self._path, durable=False) as file:
            for number, record in enumerate(_records(self._shard)):
                digest.update(record)
                offsets.append(offsets[-1] + file.write(record + _checksum(record, number)))
            layout = Layout(len(offsets) - 1, offsets[-1], digest.digest())
            if sys.byteorder == "big":
                offsets.byteswap()
            footer = _FOOTER.pack(*layout)
            file.write(offsets.tobytes() + footer + _checksum(footer, 0))
            if _stamp(Path(self._shard).stat()) != self._stamp:
                raise DisturbedError(f"the shard {self._shard} changed while it was being indexed")
        return layout

    def _outwait_last_change(self) -> None:
        """Within the tick of its last change, a file can change again and keep its times."""
        changed = self._stamp[-1]
        tick = _TICK_NS if changed % 10**9 else _COARSE_TICK_NS
        time.sleep(min(max(changed + tick - time.time_ns(), 0), tick) / 1e9)


def not_seekable(shard: str, problem: str, remedy: str) -> ShardError:
    return ShardError(
        f"the shard {shard} is {problem}, but IndexedShards needs to seek in a plain local tar. "
        f"{remedy}, or stream it with ShardDataset."
    )


def _records(shard: str) -> Iterator[bytes]:
    with open_bytes(shard) as file:
        if decompressor_of(file) is not None:
            raise not_seekable(shard, "compressed", "Decompress it")
    with opened(shard) as tar:
        for (_, key), group in itertools.groupby(members(tar), lambda found: found[:2]):
            files = []
            for _, _, field, member in group:
                if member.issparse():
                    raise ValueError(f"{member.name!r:.200} is sparse; pack it without --sparse")
                files.append((_bytes(field), member.offset_data, member.size))
            record = msgspec.msgpack.encode((_bytes(key), files))
            if len(record) + _CHECKSUM.size > _MOST_RECORD_BYTES:
                raise ValueError(f"the names in {key!r:.200} are past the limit of 64 MiB")
            yield record


def _stamp(status: os.stat_result) -> tuple[int, int, int, int]:
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _checksum(record: bytes, number: int) -> bytes:
    return _CHECKSUM.pack(zlib.crc32(record, number & 0xFFFFFFFF))


def _bytes(name: str) -> bytes:
    return name.encode(errors="surrogatepass")


def _text(name: bytes) -> str:
    return name.decode(errors="surrogatepass")
