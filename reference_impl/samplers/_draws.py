"""Random streams that can be entered anywhere: each position is hashed on its own."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

# Arrays are worked through in pieces that fit the processor's cache.
BLOCK = 2**16

_GAMMA, _MIX_1, _MIX_2 = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
_LARGEST_FLOAT = np.finfo(np.float64).max


def stream_key(seed: int, epoch: int, cycle: int) -> int:
    """64 bits that name one stream. Unlike `seed + epoch`, no two triples share one."""
    digest = hashlib.blake2b(f"{seed} {epoch} {cycle}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def _random_bits(key: int, positions: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's outputs at `positions`."""
    bits = positions * _GAMMA
    bits += np.uint64(key)
    bits ^= bits >> np.uint64(30)
    bits *= _MIX_1
    bits ^= bits >> np.uint64(27)
    bits *= _MIX_2
    bits ^= bits >> np.uint64(31)
    return bits


def _unit_interval(bits: NDArray[np.uint64]) -> Floats:
    return (bits >> np.uint64(11)).view(np.int64) * 2.0**-53


def checked_weights(weights: Any) -> Floats:
    """A float64 copy of a sequence, array or tensor of weights, safe to sum and divide by."""
    if hasattr(weights, "detach"):
        weights = weights.detach().cpu()
        weights = (weights if weights.element_size() >= 4 else weights.float()).numpy()
    try:
        given = np.asarray(weights)
        if given.dtype.kind not in "biufO":
            raise TypeError(f"they are of type {given.dtype}")
        values = given.astype(np.float64, copy=not isinstance(weights, list | tuple))
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"weights must be a sequence of real numbers: {error}") from None
    if values.ndim != 1:
        raise ValueError(f"weights must hold one number per index, but have shape {values.shape}")
    if not len(values):
        raise ValueError("weights are empty, so there is nothing to draw")
    largest = values.max()
    if not (values.min() >= 0 and largest < np.inf):
        index = int(np.argmin((values >= 0) & (values < np.inf)))
        raise ValueError(
            f"weights must be finite and not negative, but weight {index} is {values[index]}"
        )
    if largest == 0:
        raise ValueError("all weights are zero, so there is nothing to draw")
    if not 1e-100 < largest < 1e100:
        values /= largest
    return values


class WeightedDraws:
    """An endless sequence of independent draws. Only the slices that are read are computed."""

    def __init__(self, key: int, cumulative: Floats) -> None:
        self._key = key
        self._cumulative = cumulative

    def __getitem__(self, positions: slice) -> Indices:
        wanted = np.arange(positions.start, positions.stop, positions.step, dtype=np.uint64)
        targets = _unit_interval(_random_bits(self._key, wanted))
        targets *= self._cumulative[-1]
        if len(self._cumulative) <= BLOCK:
            return self._cumulative.searchsorted(targets, side="right")
        # Searches in ascending order share their path through memory.
        order = targets.argsort()
        indices = np.empty(len(order), np.int64)
        indices[order] = self._cumulative.searchsorted(targets[order], side="right")
        return indices


def random_order(key: int, size: int, weights: Floats | None = None) -> Indices:
    """All indices as drawn one by one without replacement. Those of weight zero come last.

    Each index waits an exponential time at the rate of its weight. With the index packed into
    the low bits of its time, a plain sort in place does the work of an argsort.
    """
    index_bits = np.uint64((1 << (size - 1).bit_length()) - 1)
    packed = np.empty(size, np.uint64)
    for start in range(0, size, BLOCK):
        indices = np.arange(start, min(start + BLOCK, size), dtype=np.uint64)
        times = _random_bits(key, indices)
        if weights is not None:
            times = _waiting_times(times, weights[start : start + BLOCK]).view(np.uint64)
        times &= ~index_bits
        np.bitwise_or(times, indices, out=packed[start : start + BLOCK])
    packed.sort()
    packed &= index_bits
    return packed.view(np.int64)


def _waiting_times(bits: NDArray[np.uint64], weights: Floats) -> Floats:
    """Times are never negative, so their bits sort as they do."""
    with np.errstate(all="ignore"):
        times: Floats = np.abs(np.log(1 - _unit_interval(bits)) / weights)
    np.minimum(times, _LARGEST_FLOAT, out=times)
    times[weights == 0] = np.inf
    return times
