"""Read a webdataset tar, and refuse one that is damaged.

`tarfile`, and so webdataset, takes a bad or missing header for the end of the archive. A shard
that was cut short then loses its other samples without a word.
"""

from __future__ import annotations

import lzma
import os
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from pipecert.reference_impl.shards.opening import decompressor_of, is_url, open_bytes

_MOST_SAMPLE_BYTES = 2 << 30
_MOST_HEADER_BYTES = 1 << 20
_MOST_CHAINED_HEADERS = 16
_MOST_GLOBAL_FIELDS = 256
_MOST_PADDING_BYTES = 256 << 20
_EXTENDED_HEADERS = (
    tarfile.GNUTYPE_LONGNAME,
    tarfile.GNUTYPE_LONGLINK,
    tarfile.XHDTYPE,
    tarfile.XGLTYPE,
    tarfile.SOLARIS_XHDTYPE,
)
# tarfile lets the first three out on a damaged map of a sparse file.
_DAMAGE = (ValueError, IndexError, OverflowError, EOFError, tarfile.TarError)
_ZSTD = b"\x28\xb5\x2f\xfd"
_METADATA = re.compile(r"__[^/]*__($|/)")


class ShardError(OSError):
    """A shard is missing, damaged, or not of the stated size. The message names it."""


def count_samples(shard: str | os.PathLike[str]) -> int:
    """The number of samples in a shard, from a pass over its headers. Raises `ShardError`."""
    with opened(os.fspath(shard)) as tar:
        return 1 + max((position for position, *_ in members(tar)), default=-1)


def read_samples(shard: str, start: int, stop: int, size: int) -> Iterator[dict[str, Any]]:
    """Samples `start` to `stop` of a shard that should hold `size`."""
    sample: dict[str, Any] = {}
    count = 0
    with opened(shard) as tar:
        for position, key, field, member in members(tar):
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
    def fromtarfile(cls, tar: Any) -> Self:
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(f"it is cut short, damaged or no tar file ({error})") from None

    def _proc_member(self, tar: Any) -> Any:
        """tarfile's hook for subclasses. It would read an extended header of any stated size."""
        is_extended = self.type in _EXTENDED_HEADERS
        tar.chained_headers = getattr(tar, "chained_headers", 0) + 1 if is_extended else 0
        if is_extended and not 0 <= self.size <= _MOST_HEADER_BYTES:
            raise tarfile.ReadError(f"a header states {self.size:,} bytes; the limit is 1 MiB")
        if tar.chained_headers > _MOST_CHAINED_HEADERS:
            raise tarfile.ReadError(f"a file is past the limit of {_MOST_CHAINED_HEADERS} headers")
        if len(tar.pax_headers) > _MOST_GLOBAL_FIELDS:
            raise tarfile.ReadError(f"it is past the limit of {_MOST_GLOBAL_FIELDS} global fields")
        return super()._proc_member(tar)  # type: ignore[misc]


@contextmanager
def opened(shard: str) -> Iterator[Any]:
    """The shard as a `TarFile`. Whatever goes wrong within the block is a `ShardError`."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(open_bytes(shard))
            if file.peek(4).startswith(_ZSTD):
                raise tarfile.ReadError("it is compressed with zstd; decompress it")
            if (decompressor := decompressor_of(file)) is not None:
                file = stack.enter_context(decompressor(file))
            mode = "r|" if is_url(shard) else "r:"
            yield stack.enter_context(tarfile.TarFile.open(None, mode, file, tarinfo=_StrictHeader))  # type: ignore[call-overload]
    except MemoryError:
        raise ShardError(
            f"cannot read the shard {shard}: it states more than memory holds"
        ) from None
    except (OSError, zlib.error, lzma.LZMAError, *_DAMAGE) as error:
        reason = getattr(error, "strerror", None) or error
        raise ShardError(f"cannot read the shard {shard}: {reason}") from error


def members(tar: Any) -> Iterator[tuple[int, str, str, tarfile.TarInfo]]:
    """Each file of a sample, with that sample's position and key, and its own field name."""
    position, key, sample_bytes = -1, None, 0
    fields: set[str] = set()
    while (member := tar.next()) is not None:
        tar.members.clear()
        if member.size < 0 or tar.offset < member.offset_data:
            raise tarfile.ReadError(f"{member.name!r:.200} states a negative size")
        # As in webdataset: the key ends at the first dot of the file's own name.
        folder, slash, name = member.name.rpartition("/")
        stem, dot, field = name.partition(".")
        if member.isdir() or not (stem and dot) or _METADATA.match(member.name):
            continue
        if not member.isreg():
            raise tarfile.ReadError(
                f"{member.name!r:.200} is a link or a device; "
                "use tar --dereference --hard-dereference"
            )
        field = field.lower()
        # A field that comes again starts a new sample: web-scale sets do repeat keys.
        if folder + slash + stem != key or field in fields:
            position, key, fields, sample_bytes = position + 1, folder + slash + stem, set(), 0
        fields.add(field)
        sample_bytes += member.offset_data - member.offset + member.size
        if sample_bytes > _MOST_SAMPLE_BYTES:
            raise tarfile.ReadError(
                f"the sample {key!r:.200} states {sample_bytes:,} bytes; the limit is 2 GiB"
            )
        yield position, folder + slash + stem, field, member
    _check_padding(tar.fileobj)


def _check_padding(file: Any) -> None:
    """Reading on also makes a decompressor compare its checksum."""
    for _ in range(_MOST_PADDING_BYTES >> 16):
        if not (rest := file.read(1 << 16)):
            return
        if rest != bytes(len(rest)):
            raise tarfile.ReadError("data follows its end mark, so it has a hole or is two tars")
    raise tarfile.ReadError("the zeros after its end mark are past the limit of 256 MiB")
