"""Choose some of a video's frames."""

from __future__ import annotations

import random
from collections.abc import Iterable
from numbers import Integral

from pipecert.reference_impl.suggestions import unknown_name

STRATEGIES = ("random_k", "first_k", "last_k", "all")


def select_frames(
    timestamps: Iterable[int], strategy: str, k: int | None = None, seed: int = 0
) -> list[int]:
    """`min(k, n)` distinct timestamps in ascending order, or all of them, whatever `k` is."""
    check_selection(strategy, k)
    frames = sorted(set(timestamps))
    if strategy == "all" or k is None or k >= len(frames):
        return frames
    if strategy == "first_k":
        return frames[:k]
    if strategy == "last_k":
        return frames[len(frames) - k :]
    return sorted(random.Random(int(seed)).sample(frames, k))


def check_selection(strategy: str, k: object) -> None:
    if strategy not in STRATEGIES:
        raise ValueError(unknown_name("strategy", str(strategy), STRATEGIES))
    if strategy != "all" and not (isinstance(k, Integral) and int(k) >= 0):
        raise ValueError(f"strategy {strategy!r} needs k, a whole number from 0, not {k!r}")
