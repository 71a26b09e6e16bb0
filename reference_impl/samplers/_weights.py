"""Read a user's weights into an array of our own, in as few passes over memory as possible."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipecert.reference_impl.samplers._draws import Floats

# Within these bounds, sums and quotients of weights neither overflow nor lose digits.
_SMALLEST, _LARGEST = 1e-100, 1e100
# A positive weight is raised to this, so that it is never mistaken for zero.
_NEGLIGIBLE = 1e-250
_PIECE = 2**15


def checked_weights(weights: Any) -> Floats:
    """A float64 copy of a sequence, array or tensor of weights, up to scale."""
    values = _as_array(weights).astype(np.float64)
    smallest, largest = values.min(), values.max()
    if not (smallest >= 0 and largest < np.inf):
        index = int(np.argmin((values >= 0) & (values < np.inf)))
        raise ValueError(
            f"weights must be finite and not negative, but weight {index} is {values[index]}"
        )
    if largest == 0:
        raise ValueError("all weights are zero, so there is nothing to draw")
    is_extreme = not _SMALLEST < largest < _LARGEST
    if is_extreme or smallest < _NEGLIGIBLE:
        is_positive = values > 0
        values /= largest if is_extreme else 1
        np.maximum(values, _NEGLIGIBLE * is_positive, out=values)
    return values


def running_totals(weights: Any) -> Floats:
    """The cumulative sum of `checked_weights(weights)`."""
    given = _as_array(weights)
    totals = np.empty(len(given))
    total = 0.0
    with np.errstate(all="ignore"):
        for start in range(0, len(given), _PIECE):
            piece = given[start : start + _PIECE].astype(np.float64)
            piece[0] += total if piece.min() >= 0 else np.nan
            total = piece.cumsum(out=totals[start : start + _PIECE])[-1]
    # Any bad or extreme weight shows in the total, and takes the careful way.
    return totals if _SMALLEST < total < _LARGEST else checked_weights(given).cumsum(out=totals)


def _as_array(weights: Any) -> NDArray[Any]:
    if hasattr(weights, "detach"):
        weights = weights.detach().cpu()
        weights = (weights if weights.element_size() >= 4 else weights.float()).numpy()
    try:
        given = np.asarray(weights)
        if given.dtype.kind == "O":
            given = np.array([float(weight) for weight in given])
        if given.dtype.kind not in "biuf":
            raise TypeError(f"they are of type {given.dtype}")
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"weights must be a sequence of real numbers: {error}") from None
    if given.ndim != 1:
        raise ValueError(f"weights must hold one number per index, but have shape {given.shape}")
    if not len(given):
        raise ValueError("weights are empty, so there is nothing to draw")
    return given
