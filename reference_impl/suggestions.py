"""Turn a misspelt name into a hint."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known name most like `name`, ignoring case, or None if none is close."""
    by_folded = {option.casefold(): option for option in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def unknown_name(kind: str, name: str, known: Iterable[str], most: int = 25) -> str:
    """Say that `name` is no `kind`, with the nearest right name and the valid ones."""
    options = list(known)
    guess = nearest(name, options)
    hint = f" Did you mean {guess!r}?" if guess is not None else ""
    listed = ", ".join(options[:most]) + (", …" if len(options) > most else "")
    return f"unknown {kind} {name!r}.{hint} Valid: {listed or 'none'}."
