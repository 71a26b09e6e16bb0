"""Turn open_clip's spelling of sources into shards, and find out how large those are."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pipecert.reference_impl.shards.tars import ShardError, count_samples, is_url

StrPath = str | os.PathLike[str]
Sources = StrPath | Iterable[StrPath | Iterable[StrPath]]

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def expand_sources(sources: Sources) -> list[list[str]]:
    """The shards of each source, from `"a/{00..09}.tar::${DATA}/b.tar"` or from a list.

    An entry of a list is one source: a pattern, or a list of shards that are taken literally.
    `${DATA}` is the environment's `WDS_DATA`, as in webdataset, or else its `DATA`.
    """
    if isinstance(sources, str):
        sources = _substitute(sources).split("::")
    elif isinstance(sources, os.PathLike):
        sources = [sources]
    expanded = [_expand(source) for source in sources]
    if not expanded:
        raise ValueError("there must be at least one source of shards")
    for number, shards in enumerate(expanded):
        if not shards or not all(shards):
            raise ValueError(f"source {number} is empty, or has a shard without a name")
    return expanded


def _expand(source: StrPath | Iterable[StrPath]) -> list[str]:
    if isinstance(source, os.PathLike):
        return [os.fspath(source)]
    if not isinstance(source, str):
        return [os.fspath(shard) for shard in source]
    from braceexpand import braceexpand

    pattern = _substitute(source).strip()
    try:
        names = list(braceexpand(pattern))
    except ValueError:
        raise ValueError(f"the braces in the source {source!r} do not match") from None
    return [str(Path(name).expanduser()) if name.startswith("~") else name for name in names]


def _substitute(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        name = match[1]
        found = os.environ.get(f"WDS_{name}") or os.environ.get(name)
        if not found:
            raise ValueError(f"{text!r} needs the environment variable {name} or WDS_{name}")
        return found

    return _VARIABLE.sub(value, text)


def shard_sizes(shards: Sequence[str], given: int | Mapping[str, int] | None) -> dict[str, int]:
    """Each shard's number of samples: as given, from a `sizes.json` beside it, or counted."""
    missing = [shard for shard in shards if not is_url(shard) and not Path(shard).is_file()]
    if missing:
        others = f", nor are {len(missing) - 1} more" if len(missing) > 1 else ""
        raise ShardError(f"the shard {missing[0]} is not there{others}")
    listings: dict[Path, Mapping[str, object]] = {}
    sizes = {}
    for shard in shards:
        size: object = given.get(shard) if isinstance(given, Mapping) else given
        if size is None and not is_url(shard):
            path = Path(shard)
            if (folder := path.parent) not in listings:
                listings[folder] = _listed_sizes(folder / "sizes.json")
            size = listings[folder].get(path.name)
        if size is not None:
            if not str(size).isdecimal():
                raise ValueError(f"the size of {shard} must be a whole number, not {size!r}")
            sizes[shard] = int(str(size))
    # A shard that is said to be empty is never opened later, so that is verified now.
    uncounted = [shard for shard in dict.fromkeys(shards) if not sizes.get(shard)]
    if uncounted:
        with ThreadPoolExecutor(8) as pool:
            sizes.update(zip(uncounted, pool.map(count_samples, uncounted), strict=True))
    return sizes


def _listed_sizes(path: Path) -> Mapping[str, object]:
    if not path.is_file():
        return {}
    try:
        listed = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(listed, dict):
        raise ValueError(f"{path} must map the name of each shard to its number of samples")
    return listed
