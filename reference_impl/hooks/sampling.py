"""Hooks for samplers."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipecert.reference_impl.samplers import EvalSampler, ShuffledSampler, WeightedSampler


def make_sampler(
    *,
    weights: Any = None,
    size: int | None = None,
    rank: int,
    world_size: int,
    seed: int,
    workdir: Path | None = None,
) -> WeightedSampler | ShuffledSampler:
    """One rank's training indices: drawn by `weights`, or a shuffle of `size` indices."""
    if (weights is None) == (size is None):
        raise TypeError("make_sampler takes either weights or size, and exactly one of them")
    kind = _samplers().ShuffledSampler if weights is None else _samplers().WeightedSampler
    given = size if weights is None else weights
    return kind(given, seed=seed, rank=rank, world_size=world_size)  # type: ignore[no-any-return]


def make_eval_sampler(
    size: int, rank: int, world_size: int, workdir: Path | None = None
) -> EvalSampler:
    """One rank's part of the validation set."""
    sampler: EvalSampler = _samplers().EvalSampler(size, rank=rank, world_size=world_size)
    return sampler


def _samplers() -> Any:
    """The subclasses of torch's sampler where torch is in use, else the same on numpy alone."""
    from pipecert.reference_impl import samplers
    from pipecert.reference_impl.samplers import _plain

    return samplers if "torch" in sys.modules else _plain
