"""Find out how many samples each shard holds."""

from __future__ import annotations

import functools
import itertools
import json
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

from pipecert.reference_impl.shards.opening import is_url, open_bytes
from pipecert.reference_impl.shards.tars import ShardError, count_samples

_LISTING = "sizes.json"
_MOST_LISTING_BYTES = 128 << 20
_MOST_SAMPLES = 10**8
_MOST_MISSING = 1000
_NAME_IN_URL = re.compile(r"[^?#]*/([^/?#]+)")
_NAME_IN_COMMAND = re.compile(r"""[^\s/'":]+\.(?:tar(?:\.\w+)?|tgz)(?=[\s'"?]|$)""")
_SHELL_OPERATOR = re.compile(r"[|&;<>`\n]|\$\(")


def shard_sizes(shards: Sequence[str], given: int | Mapping[str, int] | None) -> dict[str, int]:
    """Each shard's number of samples: as given, from a `sizes.json` beside it, or counted."""
    check_present(shards)
    listed_in = functools.cache(_listed_sizes)
    sizes = {}
    for shard in shards:
        size: object = given.get(shard) if isinstance(given, Mapping) else given
        where = "sizes"
        if size is None and (beside := _listing_beside(shard)) is not None:
            where, name = beside
            size = listed_in(where).get(name)
        if size is not None:
            sizes[shard] = _checked(size, f"{where}: the size of {shard}")
    # A shard that is said to be empty is never opened later, so that is verified now.
    uncounted = [shard for shard in dict.fromkeys(shards) if not sizes.get(shard)]
    if uncounted:
        with ThreadPoolExecutor(8) as pool:
            sizes.update(zip(uncounted, pool.map(count_samples, uncounted), strict=True))
    return sizes


def check_present(shards: Sequence[str]) -> None:
    absent = (shard for shard in shards if not is_url(shard) and not Path(shard).is_file())
    if missing := list(itertools.islice(absent, _MOST_MISSING + 1)):
        at_least = "at least " * (len(missing) > _MOST_MISSING)
        others = f", nor are {at_least}{len(missing) - 1} more" if len(missing) > 1 else ""
        if "*" in missing[0] or Path(missing[0]).is_dir():
            others += ". Folders and * are not expanded: use braces, or [sorted(glob(...))]."
        raise ShardError(f"the shard {missing[0]} is not there{others}")


def _checked(size: object, what: str) -> int:
    size = int(size) if isinstance(size, float) and size.is_integer() else size
    if not str(size).isdecimal():
        raise ValueError(f"{what} must be a whole number, not {size!r:.40}")
    if float(str(size)) > _MOST_SAMPLES:
        raise ValueError(f"{what} is {size!s:.40}; the limit is {_MOST_SAMPLES:,} samples a shard")
    return int(str(size))


def _listing_beside(shard: str) -> tuple[str, str] | None:
    """Where the shard's `sizes.json` would be, and the shard's name in it."""
    if not is_url(shard):
        return str(Path(shard).with_name(_LISTING)), Path(shard).name
    if shard.startswith("pipe:"):
        # Only a plain download of one file is safe to run on another.
        found = list(_NAME_IN_COMMAND.finditer(shard))
        if len(found) != 1 or _SHELL_OPERATOR.search(shard):
            return None
        start, end = found[0].span()
    elif (match := _NAME_IN_URL.match(shard)) is not None:
        start, end = match.span(1)
    else:
        return None
    return shard[:start] + _LISTING + shard[end:], unquote(shard[start:end])


def _listed_sizes(listing: str) -> Mapping[str, object]:
    if not is_url(listing):
        return _parsed(_content(listing), listing) if Path(listing).is_file() else {}
    try:
        content = _content(listing)
    except (OSError, ValueError):  # Counting the shard will show whether that was the URL's fault.
        return {}
    # Many servers answer for a missing file with a page.
    return _parsed(content, listing) if b"{" in content[:8] else {}


def _content(listing: str) -> bytes:
    content = bytearray()
    with open_bytes(listing) as file:
        while len(content) <= _MOST_LISTING_BYTES and (part := file.read(1 << 20)):
            content += part
    return bytes(content)


def _parsed(content: bytes, listing: str) -> Mapping[str, object]:
    if len(content) > _MOST_LISTING_BYTES:
        raise ValueError(f"{listing} is past the limit of 128 MiB")
    try:
        listed = json.loads(content)
    except ValueError as error:
        raise ValueError(f"{listing} is not valid JSON: {error}") from None
    except RecursionError:
        listed = None
    if not isinstance(listed, dict):
        raise ValueError(f"{listing} must map the name of each shard to its number of samples")
    return listed
