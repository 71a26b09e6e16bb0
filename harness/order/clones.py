"""Ranks and workers keep in step, and do not repeat each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.order import chance
from pipecert.harness.order.arrays import unique
from pipecert.harness.order.recording import Epoch, Ids, Pass, Recording, joined

KeyT = TypeVar("KeyT")

# A copy that is shifted further than by a rank's number may be padding.
_MOST_SHIFT = 8
_SHARDS_FOR_PARITY = 48
_USUAL_WORKERS = (2, 3, 4)

_ONE_SEED = "all ranks use one seed, and the rank does not pick a share of the draws."
_ONE_COPY = (
    "each worker has a copy of the dataset and its RNG, which ignores get_worker_info(). Put the "
    "worker's id into its share or its seed."
)
_WORKERS_OF_RANKS = (
    "a worker's share or seed does not follow from `rank * num_workers + worker_id`, or the rank "
    "is read in __iter__, where a spawned worker sees rank 0."
)


def equal_steps(recording: Recording) -> None:
    """Under DDP, a rank with one batch more waits for the others for ever."""
    if recording.world_size == 1:
        raise NoEvidence("there is only one rank")
    epochs = [epoch for epoch in recording.epochs if any(each.ended for each in epoch.ranks)]
    if not epochs:
        raise NoEvidence("no epoch came to an end")
    for number, ranks in epochs:
        if min(each.steps for each in ranks if each.ended) < max(each.steps for each in ranks):
            steps = ", ".join(f"{each.steps}{'' if each.ended else ' or more'}" for each in ranks)
            unit = recording.plural if ranks[0].batch_sizes is None else "batches"
            raise Violation(
                f"in epoch {number} the ranks' passes differ in length: {steps} {unit}",
                actual=recording.listed(ranks),
                cause="the epoch is not padded or cut to a multiple of the ranks, after any "
                "grouping or dealing of whole shards, so DDP hangs.",
            )


def largest_clone_set(streams: Mapping[KeyT, Pass], recording: Recording) -> list[KeyT]:
    """The most streams that copy one another, be it shifted or in another order.

    It is empty if they are too short to tell.
    """
    by_mark: dict[object, dict[KeyT, None]] = defaultdict(dict)
    openings: set[object] = set()
    for key, stream in streams.items():
        for shift in range(_MOST_SHIFT + 1):
            start = chance.opening(stream[shift:], by_shard=recording.resamples)
            if start is None:
                break
            by_mark[start.tobytes()][key] = None
            if not shift:
                openings.add(start.tobytes())
                if stream.ended and not (recording.resamples and _is_whole(stream, recording)):
                    openings.add(members := int(chance.scrambled(stream.samples).sum()))
                    by_mark[members][key] = None
    return list(max((by_mark[mark] for mark in by_mark if mark in openings), key=len, default=()))


def _is_whole(stream: Pass, recording: Recording) -> bool:
    """Whether it is whole passes over the dataset, which are alike however they are drawn."""
    counts = np.unique(stream.samples, return_counts=True)[1]
    return len(counts) == recording.size and counts.min() == counts.max()


def _alike(first: Pass, second: Pass, recording: Recording) -> str:
    order = " in the same order" if first[:8].equals(second[:8]) else ""
    return f"the same {recording.plural}{order}"


def ranks_differ(recording: Recording) -> None:
    """No more ranks coincide than `repeats` says. Overlap by chance is fine."""
    if recording.world_size <= recording.repeats:
        raise NoEvidence(
            "there is only one rank" if recording.repeats == 1 else "all ranks may get one sample"
        )
    epochs, is_judged = chance.pooled_epochs(recording), False
    cause = _WORKERS_OF_RANKS if recording.workers else _ONE_SEED
    for number, ranks in epochs:
        clones = largest_clone_set(dict(enumerate(ranks)), recording)
        is_judged |= bool(clones)
        if len(clones) > recording.repeats:
            alike = _alike(ranks[clones[0]], ranks[clones[1]], recording)
            message = f"in epoch {number}, ranks {clones} drew {alike}"
            raise Violation(message, actual=recording.listed(ranks), cause=cause)
    if not is_judged:
        raise NoEvidence(f"the ranks got too few {recording.plural} to compare")
    if recording.shard_count and recording.resamples and recording.repeats == 1:
        pairs = ((ranks[-2], ranks[-1]) for _, ranks in epochs)
        if alike_draw := chance.same_draw(pairs, recording, by_shard=False):
            raise Violation(f"two ranks got {alike_draw}", cause=cause)


def by_worker(ranks: Sequence[Pass], workers: int) -> Iterator[dict[tuple[int, int], Pass]]:
    """The streams by rank and worker. Where that was not seen, each way that they may take turns.

    Workers hand over whole batches, or single samples that are batched later.
    """

    def split(owners: list[Ids]) -> dict[tuple[int, int], Pass]:
        return {
            (rank, worker): each[owner == worker]
            for rank, (each, owner) in enumerate(zip(ranks, owners, strict=True))
            for worker in unique(owner).tolist()
        }

    if all(each.workers is not None for each in ranks):
        yield split([np.asarray(each.workers) for each in ranks])
        return
    for count in (workers,) if workers else _USUAL_WORKERS:
        yield split([np.arange(len(each)) % count for each in ranks])
        if all(each.batch_sizes is not None and each.steps < len(each) for each in ranks):
            turns = ((np.arange(each.steps) % count, each.batch_sizes) for each in ranks)
            yield split([np.repeat(turn, np.asarray(sizes)) for turn, sizes in turns])


def workers_differ(recording: Recording) -> None:
    """No more workers, of one rank or of several, coincide than `repeats` says."""
    epochs, is_judged = chance.pooled_epochs(recording), False
    for epoch in recording.epochs:
        for streams in by_worker(epoch.ranks, recording.workers):
            if not any(worker for _, worker in streams):
                continue
            clones = largest_clone_set(streams, recording)
            is_judged |= bool(clones) and len(streams) > recording.repeats
            if len(clones) > recording.repeats:
                named = {"rank {}, worker {}".format(*key): streams[key] for key in clones}
                alike = _alike(streams[clones[0]], streams[clones[1]], recording)
                raise Violation(
                    f"{' and '.join(list(named)[:2])} drew {alike}",
                    actual=recording.listed(named),
                    cause=_ONE_COPY if clones[0][0] == clones[1][0] else _WORKERS_OF_RANKS,
                )
    if recording.shard_count and recording.resamples and recording.workers > 1:
        if alike_draw := _copies_in_one_stream(epochs, recording):
            message = f"the {recording.workers} workers gave {alike_draw}"
            raise Violation(message, cause=_ONE_COPY)
    elif not is_judged:
        raise NoEvidence("no rank has two workers with enough samples to compare")


def _copies_in_one_stream(epochs: list[Epoch], recording: Recording) -> str | None:
    """How a rank's workers are alike, though a buffer or a wrapper hides whose turn it was."""
    streams = [epoch.ranks[0] for epoch in epochs]
    copies, shards = recording.workers * recording.repeats, 0
    for stream in streams:
        if (np.unique(stream.samples, return_counts=True)[1] % copies).any():
            break
        if _is_whole(stream, recording) and not _copies_agree(stream, recording.repeats):
            break
        if (shards := shards + len(unique(stream.units))) >= _SHARDS_FOR_PARITY:
            return "the same samples: each came once from each of them"
    if recording.repeats > 1:
        return None
    # Random halves of independent draws are independent, and those of doubled draws are not.
    rng = np.random.default_rng(0)
    both = map(joined, zip(streams[::2], streams[1::2], strict=False))
    mixed = (stream[rng.permutation(len(stream))] for stream in both)
    return chance.same_draw(((each[::2], each[1::2]) for each in mixed), recording, by_shard=False)


def _copies_agree(stream: Pass, repeats: int) -> bool:
    """Whether samples come for the second time in the order in which they first came."""
    places = np.argsort(stream.samples, kind="stable").reshape(len(unique(stream.samples)), -1)
    return np.array_equal(np.argsort(places[:, 0]), np.argsort(places[:, repeats]))
