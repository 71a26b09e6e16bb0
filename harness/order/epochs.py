"""Every epoch has a new order: of its samples, of the members of its batches, of its shards."""

from __future__ import annotations

import itertools
import math

import numpy as np

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.order import chance
from pipecert.harness.order.arrays import unique
from pipecert.harness.order.recording import Epoch, Ids, Pass, Recording, joined

_MOST_EPOCHS_COMPARED = 64
_SAME_BATCHES = 0.9


def epochs_differ(recording: Recording) -> None:
    """On every rank. An infinite stream does not go round in a circle."""
    last = recording.epochs[-1]
    is_one_stream = len(recording.epochs) == 1
    if not last.ended:
        for rank, stream in enumerate(last.ranks):
            _require_no_circle(rank, stream, recording)
    if is_one_stream and (last.ended or len(last.samples) < 2 * (recording.size or math.inf)):
        raise NoEvidence("there is only one epoch")
    if is_one_stream:
        _require_new_batches([joined(half) for half in _halves(last)], recording)
        return
    _require_new_order(recording)
    _require_new_batches([joined(epoch.ranks) for epoch in recording.epochs], recording)
    if last.ranks[0].shards is not None:
        _require_new_shards(recording)


def _why_repeated(recording: Recording) -> str:
    return (
        "the epoch does not reach the seed: set_epoch is missing, is not passed on to an inner "
        "sampler" + (" or to persistent workers" * bool(recording.workers)) + ", or has no effect."
    )


def _require_new_order(recording: Recording) -> None:
    epochs = recording.epochs[-_MOST_EPOCHS_COMPARED:]
    tries = recording.world_size * math.comb(len(epochs), 2)
    repeats, by_chance, differ = [], 1.0, False
    for rank, (at, late) in itertools.product(range(recording.world_size), enumerate(epochs)):
        second = late.ranks[rank]
        early = next((e for e in epochs[:at] if _agree(e.ranks[rank], second)), None)
        differ |= bool(at and early is None and len(second))
        if early is not None:
            repeats.append((rank, early, late))
            by_chance *= min(1, chance.of_order(second[: len(early.ranks[rank])]) * tries)
    if by_chance <= recording.alpha:
        rank, early, late = repeats[0]
        raise Violation(
            f"rank {rank} drew the same {recording.plural} in both epoch {early.number} and epoch "
            f"{late.number}, in the same order",
            actual=recording.listed({f"epoch {e.number}": e.ranks[rank] for e in (early, late)}),
            cause=_why_repeated(recording),
        )
    if len(epochs[0].samples) and not any(len(epoch.samples) for epoch in epochs[1:]):
        raise Violation("the second epoch is empty", cause="the first epoch uses the samples up.")
    if not differ:
        raise chance.Undecided("the epochs are too short to tell a repeat from chance")


def _agree(first: Pass, second: Pass) -> bool:
    """Whether they are equal, as far as one that was cut off goes."""
    count = min(len(first), len(second))
    is_comparable = len(first) == len(second) or not (first.ended and second.ended)
    if not (count and is_comparable and first.samples[0] == second.samples[0]):
        return False
    return np.array_equal(first.samples[:count], second.samples[:count])


def _require_no_circle(rank: int, stream: Pass, recording: Recording) -> None:
    """Its start must not come again, and its end must not have come before."""
    for step in (1, -1):
        samples, start = stream.samples[::step], chance.opening(stream[::step], by_shard=True)
        if start is None:
            continue
        start = samples[: 2 * len(start)]  # A small shuffle buffer varies little at first.
        if samples.tobytes().find(start.tobytes(), samples.itemsize) > 0:
            raise Violation(
                f"rank {rank} came back to {recording.shown(start[::step])} and drew it all again",
                cause="one shuffle is cycled, or its RNG is seeded alike for each.",
            )


def _halves(epoch: Epoch) -> tuple[list[Pass], list[Pass]]:
    early, late = [], []
    for each in epoch.ranks:
        sizes = np.ones(len(each), np.int64) if each.batch_sizes is None else each.batch_sizes
        cut = int(sizes[: each.steps * 2 // 3].sum())
        early.append(Pass(each.samples[:cut], batch_sizes=sizes[: each.steps * 2 // 3]))
        late.append(Pass(each.samples[cut:], batch_sizes=sizes[each.steps * 2 // 3 :]))
    return early, late


def _batch_marks(stream: Pass) -> Ids:
    """One number for each distinct batch of several samples, whatever their order in it."""
    assert stream.batch_sizes is not None
    sizes = stream.batch_sizes[stream.batch_sizes > 0]
    starts = np.cumsum(sizes) - sizes
    is_mixed = np.minimum.reduceat(stream.samples, starts) < np.maximum.reduceat(
        stream.samples, starts
    )
    marks = np.add.reduceat(chance.scrambled(stream.samples), starts)
    return unique(marks[is_mixed].view(np.int64))


def _require_new_batches(epochs: list[Pass], recording: Recording) -> None:
    """Batches that only change places, be it between ranks, are no new order."""
    if any(each.batch_sizes is None or each.shards is not None or not len(each) for each in epochs):
        return  # A shard that is read in order gives the same batches, wherever it comes.
    marks = list(map(_batch_marks, epochs))
    for at, (before, now) in enumerate(itertools.pairwise(marks), 1):
        kept = int(np.isin(now, before).sum())
        if not kept or kept < _SAME_BATCHES * len(now):
            continue
        size = min(int(np.median(np.asarray(epochs[at].batch_sizes))), 16)
        possible = math.comb(len(unique(epochs[at].samples)), size)
        if min(1, len(before) / max(possible, 1)) ** (kept - 1) * len(marks) <= recording.alpha:
            raise Violation(
                f"{kept:,} of {len(now):,} batches have the same members as in the epoch before",
                cause="the batches are made once and only their order is shuffled. Shuffle the "
                "samples, within their buckets if need be, before they are batched.",
            )


def _require_new_shards(recording: Recording) -> None:
    """A shuffle buffer on top hides neither one order of shards nor one draw of them."""
    epochs = [joined(epoch.ranks) for epoch in chance.pooled_epochs(recording)]
    alike = None
    for rank in range(recording.world_size):
        # The first epoch may differ only because `set_epoch` had not been called yet.
        pairs = itertools.pairwise(epoch.ranks[rank] for epoch in recording.epochs)
        chances = list(itertools.starmap(chance.of_shard_order, pairs))
        if max(chances[1:] or chances) < 1 and math.prod(chances) <= recording.alpha:
            alike = "the same order of shards, behind a shuffle of the samples"
    if not alike and recording.resamples and recording.shard_count:
        # Ever further apart, since a lasting buffer may span several epochs.
        later = ((epochs[0], each) for each in epochs[1:])
        alike = chance.same_draw(later, recording, by_shard=True)
    if alike:
        raise Violation(f"different epochs gave {alike}", cause=_why_repeated(recording))
