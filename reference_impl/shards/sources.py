"""Turn open_clip's spelling of sources into shards."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

_T = TypeVar("_T")
StrPath = str | os.PathLike[str]
Sources = StrPath | Iterable[StrPath | Iterable[StrPath]]

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_BRACE_TOKEN = re.compile(r"\\.|\{(-?\d+|[A-Za-z])\.\.(-?\d+|[A-Za-z])(?:\.\.(-?\d+))?\}|[{,}]")
_MOST_SHARDS = 5_000_000
_MOST_NESTING = 32


def expand_sources(sources: Sources) -> list[list[str]]:
    """The shards of each source, from `"a/{00..09}.tar::${DATA}/b.tar"` or from a list.

    An entry of a list is one source: a pattern, or a list of shards that are taken literally.
    `${DATA}` is the environment's `WDS_DATA`, as in webdataset, or else its `DATA`.
    """
    if isinstance(sources, str):
        sources = _substitute(sources).split("::")
    elif isinstance(sources, os.PathLike):
        sources = [sources]
    given = [_substitute(s).strip() if isinstance(s, str) else s for s in _in_order(sources)]
    patterns = [source for source in given if isinstance(source, str)]
    if sum(map(_count_of, patterns)) > _MOST_SHARDS:
        raise ValueError(
            f"the braces in {max(patterns, key=_count_of)!r:.200} name too many shards: the limit "
            f"is {_MOST_SHARDS:,} over all sources"
        )
    expanded = [_expand(source) for source in given]
    if not expanded:
        raise ValueError("there must be at least one source of shards")
    for number, shards in enumerate(expanded):
        if not shards or not all(shards):
            raise ValueError(f"source {number} is empty, or has a shard without a name")
    return expanded


def _in_order(items: Iterable[_T]) -> Iterable[_T]:
    """Every rank has its own hash seed, so each would go through a set in another order."""
    return sorted(items, key=str) if isinstance(items, set | frozenset) else items


def _expand(source: StrPath | Iterable[StrPath]) -> list[str]:
    if isinstance(source, os.PathLike):
        return [os.fspath(source)]
    if not isinstance(source, str):
        return [os.fspath(shard) for shard in _in_order(source)]
    from braceexpand import braceexpand

    try:
        names = list(braceexpand(source))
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


def _count_of(pattern: str) -> int:
    """How many names the pattern stands for, without making them."""
    # For each open brace: the names of its finished alternatives, and of the current one.
    levels = [[0, 1]]
    for token in _BRACE_TOKEN.finditer(pattern):
        if token[1] is not None:
            first, last = (int(end) if end[-1].isdigit() else ord(end) for end in token.group(1, 2))
            levels[-1][1] *= abs(last - first) // (abs(int(token[3] or 1)) or 1) + 1
        elif token[0] == "{":
            levels.append([0, 1])
            if len(levels) > _MOST_NESTING + 1:
                raise ValueError(
                    f"{pattern!r:.200} is past the limit of {_MOST_NESTING} nested braces"
                )
        elif token[0] == "," and len(levels) > 1:
            levels[-1] = [sum(levels[-1]), 1]
        elif token[0] == "}" and len(levels) > 1:
            inner = sum(levels.pop())
            levels[-1][1] *= inner
    return max(map(sum, levels))
