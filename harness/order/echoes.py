"""Workers and epochs draw their own random numbers, as told by the looks of their samples."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.order import chance
from pipecert.harness.order.arrays import unique
from pipecert.harness.order.clones import by_worker
from pipecert.harness.order.recording import Epoch, Ids, Pass, Recording, joined

_MOST_INVERTED = 0.25
_NEARLY_ALL = 0.9

_COPIED = "each worker starts from a copy of one RNG, or `worker_init_fn` seeds all alike."
_RESTARTED = "each epoch starts from the same state of an RNG, or seeds it by the sample alone."


def own_augmentations(recording: Recording) -> str | None:
    """No two workers of a rank, and no two epochs, go through the same looks.

    Each aspect is judged alone, so a sound RNG does not hide a broken one. Looks must not depend
    on the sample. Ranks that go through the same ones are a warning.
    """
    if _is_augmented_by_batch(joined(recording.first)):
        epochs = [Epoch(n, [p[_starts(p)] for p in ranks]) for n, ranks in recording.epochs]
        recording = replace(recording, epochs=epochs)
    pairs = list(_pairs(recording))
    aspects = [
        aspect
        for aspect, values in joined(recording.first).looks.items()
        if len(values) and values.min() < values.max()
    ]
    if not aspects or not pairs:
        raise NoEvidence("nothing is augmented at random" if pairs else "there is only one stream")
    alpha, warning = recording.alpha / (2 * len(pairs) * len(aspects)), None
    for (who, first, second), aspect in itertools.product(pairs, aspects):
        if aspect not in first.looks or aspect not in second.looks:
            continue
        if alike := _echo(first, second, aspect, alpha):
            if who == "ranks":
                warning = "draws the same random numbers on different ranks"
                continue
            cause = _COPIED if who == "workers" else _RESTARTED
            raise Violation(f"two {who} chose {alike}", cause=cause)
    return warning


def _starts(stream: Pass) -> Ids:
    sizes = np.ones(len(stream), np.int64) if stream.batch_sizes is None else stream.batch_sizes
    return np.cumsum(sizes) - sizes


def _is_augmented_by_batch(stream: Pass) -> bool:
    """Whether a batch shares a choice, such as its size, so that only one of its samples counts.

    A small batch that is alike in everything is rather made of copies from several workers.
    """
    if stream.steps == len(stream):
        return False
    starts = _starts(stream)
    is_shared = [
        np.array_equal(np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts))
        for values in stream.looks.values()
        if values.min() < values.max()
    ]
    return any(is_shared) and not (all(is_shared) and len(stream) <= 4 * stream.steps)


def _pairs(recording: Recording) -> Iterator[tuple[str, Pass, Pass]]:
    """Neighbours are enough: a copied RNG is copied to all."""
    for rank in range(min(recording.world_size, 2)):
        splits = (
            by_worker([epoch.ranks[rank]], recording.workers) for epoch in recording.epochs[:2]
        )
        for epochs in zip(*splits, strict=False):
            streams = [joined(each[key] for each in epochs if key in each) for key in epochs[0]]
            yield from (("workers", *pair) for pair in itertools.pairwise(streams))
    for early, late in itertools.pairwise(recording.epochs[-3:]):
        yield "epochs", early.ranks[0], late.ranks[0]
    if recording.world_size > 1:
        yield "ranks", recording.first[0], recording.first[1]


def _echo(first: Pass, second: Pass, aspect: str, alpha: float) -> str | None:
    one, other = first.looks[aspect], second.looks[aspect]
    count = min(len(one), len(other))
    if chance.of_echo(one, other) <= alpha:
        return f"the same {aspect} at each of {count} steps"
    if one.dtype.kind == "f":
        is_alike = chance.of_correlation(one, other, _MOST_INVERTED) <= alpha
        return f"much the same {aspect} at each of {count} steps" if is_alike else None
    values = unique(one)
    is_varied = len(values) >= max(_NEARLY_ALL * len(one), 2 * chance.FEWEST_UNITS)
    if is_varied and np.array_equal(np.sort(one), np.sort(other)):
        return f"the same {aspect} for {count} samples, in another order"
    return None
