"""The rules for upsampling factors."""

from __future__ import annotations

import math
from collections.abc import Iterable

__all__ = ["check_upsampling"]

Factors = str | Iterable[float] | None


def check_upsampling(
    is_train: bool, resampled: bool, factors: Factors, num_sources: int
) -> list[float] | None:
    """Return the factors that apply, or None if there are none. Raise `ValueError` if bad.

    `factors` holds one number per source, or is spelt as in open_clip: `"1::0.5"`. Factors are a
    training setting, so validation ignores them, whatever they are.
    """
    if not is_train or factors is None:
        return None
    if not resampled:
        raise ValueError("upsampling factors need resampled=True: they draw with replacement")
    try:
        numbers = list(map(float, factors.split("::") if isinstance(factors, str) else factors))
    except (TypeError, ValueError):
        raise ValueError(
            f"upsampling factors must be numbers, as in [1, 0.5] or '1::0.5', not {factors!r}"
        ) from None
    if len(numbers) != num_sources:
        raise ValueError(
            f"there must be one upsampling factor per source: {len(numbers)} for {num_sources}"
        )
    if not all(math.isfinite(number) and number >= 0 for number in numbers):
        raise ValueError(f"upsampling factors must be finite and not negative: {numbers}")
    if not any(numbers):
        raise ValueError(f"at least one upsampling factor must be above zero: {numbers}")
    return numbers
