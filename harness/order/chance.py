"""How likely it is that two streams are as alike as they are, if they are independent."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipecert.harness.checks.violations import NoEvidence
from pipecert.harness.order.arrays import unique
from pipecert.harness.order.recording import Epoch, Ids, Pass, Recording, joined

# So many distinct units in one order come from one source.
FEWEST_UNITS = 12
_LONGEST_OPENING = 2**16
_MOST_CORRELATED = 512
_DRAWS_PER_SHARD = 3


class Undecided(NoEvidence):
    """The streams are alike, but a longer recording is needed to rule out chance."""


def opening(stream: Pass, *, by_shard: bool) -> Ids | None:
    """The first samples, just enough that no independent stream begins with them too."""
    units = (stream.units if by_shard else stream.samples)[:_LONGEST_OPENING]
    for length in (8 * FEWEST_UNITS, len(units)):
        firsts = np.sort(np.unique(units[:length], return_index=True)[1])
        if len(firsts) >= FEWEST_UNITS:
            return stream.samples[: firsts[FEWEST_UNITS - 1] + 1]
    return None


def scrambled(samples: Ids) -> NDArray[np.uint64]:
    """Numbers whose sum tells one multiset of samples from any other."""
    mixed: NDArray[np.uint64] = samples.astype(np.uint64) + np.uint64(1)
    for factor in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9:
        mixed *= np.uint64(factor)
        mixed ^= mixed >> np.uint64(31)
    return mixed


def of_order(stream: Pass) -> float:
    """That another shuffle of the stream's units puts them in the same order."""
    return math.exp(-math.lgamma(len(unique(stream.units[:_LONGEST_OPENING])) + 1))


def of_echo(first: NDArray[Any], second: NDArray[Any]) -> float:
    """That the two agree at every place, had their values been dealt at random. 1 if they don't."""
    pairs = min(len(first), len(second))
    if not pairs or not np.array_equal(first[:pairs], second[:pairs]):
        return 1.0

    def log_orders(counts: list[int]) -> float:
        return math.lgamma(sum(counts) + 1) - sum(math.lgamma(count + 1) for count in counts)

    counts = np.unique(first[: min(pairs, _LONGEST_OPENING)], return_counts=True)[1].tolist()
    return math.exp(log_orders(counts) - log_orders([2 * count for count in counts]))


def of_correlation(first: NDArray[Any], second: NDArray[Any], most_inverted: float) -> float:
    """That the two rise and fall together as they do. 1 if over `most_inverted` of pairs don't.

    This is Chernoff's bound on the inversions of a random permutation. Ties are broken at random.
    """
    size = min(len(first), len(second), _MOST_CORRELATED)
    rng = np.random.default_rng(0)
    one, other = (np.lexsort((rng.random(size), values[:size])) for values in (first, second))
    places = np.argsort(other)[one]
    inverted = int(np.triu(places[:, None] > places).sum())
    if size < 2 or inverted > most_inverted * math.comb(size, 2):
        return 1.0
    bases, counts = np.geomspace(1e-4, 0.999, 64)[:, None], np.arange(1, size + 1)
    logs = np.log((1 - bases**counts) / (counts * (1 - bases))).sum(axis=1)
    return math.exp(min(0, (logs - inverted * np.log(bases[:, 0])).min()))


def of_shard_order(first: Pass, second: Pass) -> float:
    """That two streams go through their shards in so alike an order, behind any shuffle buffer."""

    def middles(stream: Pass) -> tuple[Ids, NDArray[np.float64]]:
        shards, which, counts = np.unique(stream.units, return_inverse=True, return_counts=True)
        return shards, np.bincount(which, np.arange(len(which))) / counts

    (shards, places), (others, other_places) = middles(first), middles(second)
    _, mine, theirs = np.intersect1d(shards, others, return_indices=True)
    # Less than one swap for each shard: even a short shuffle of the shards makes more.
    return of_correlation(places[mine], other_places[theirs], min(0.1, 1.5 / max(len(mine), 1)))


def pooled_epochs(recording: Recording) -> list[Epoch]:
    """The epochs. Short ones that are resampled are joined, until each could show its draw."""
    if not recording.resamples:
        return list(recording.epochs)
    count = epochs_per_pool(recording)
    starts = range(0, max(len(recording.epochs) - count, 0) + 1, count)
    pools = (recording.epochs[start : start + count] for start in starts)
    return [
        Epoch(pool[0].number, list(map(joined, zip(*(e.ranks for e in pool), strict=True))))
        for pool in pools
    ]


def epochs_per_pool(recording: Recording) -> int:
    wanted = _DRAWS_PER_SHARD * recording.shard_count / max(len(recording.first[-1]), 1)
    return min(max(math.ceil(wanted), 1), 16) if recording.resamples else 1


def same_draw(
    pairs: Iterable[tuple[Pass, Pass]], recording: Recording, *, by_shard: bool
) -> str | None:
    """Say so if the streams of each pair favour the same shards, whatever a buffer did to order.

    Ranks may rightly divide the samples of one draw of shards, so for them `by_shard` is off and
    one sample stands for each shard.
    """
    evidence, size = 1.0, recording.shard_count
    for pair in pairs:
        both = joined(pair)
        lowest = np.full(size, np.iinfo(np.int64).max)
        np.minimum.at(lowest, both.units, both.samples)
        counted = (s.units if by_shard else s.units[s.samples == lowest[s.units]] for s in pair)
        counts = [np.bincount(units, minlength=size) for units in counted]
        often, also = (each > each.mean() for each in counts)
        one, other, shared = int(often.sum()), int(also.sum()), int((often & also).sum())
        ways = sum(
            math.comb(one, count) * math.comb(size - one, other - count)
            for count in range(shared, min(one, other) + 1)
        )
        # 0.1 * p ** -0.9 has a mean of at most 1, so Ville's inequality bounds the product.
        evidence *= 0.1 * max(ways / math.comb(size, other), 1e-300) ** -0.9
        if evidence >= 1 / recording.alpha:
            return (
                f"the same draw of shards, if in another order: {shared} of the {one} shards that "
                f"one drew most are among those that the other did, where chance gives about "
                f"{one * other / size:.0f}"
            )
        if evidence < 1:
            return None
    raise Undecided("the draws of shards are too few to tell apart")
