"""Ranks and workers that are no copies of each other may still share samples."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from pipecert.harness.checks.violations import Violation
from pipecert.harness.order.arrays import unique
from pipecert.harness.order.chance import scrambled
from pipecert.harness.order.clones import by_worker
from pipecert.harness.order.recording import Ids, Pass, Recording

_MOST_EPOCHS = 3


def binomial_tail(successes: int, trials: int, chance: float) -> float:
    """Chernoff's bound on the chance of so many successes or more."""
    if successes <= trials * chance:
        return 1.0
    seen = min(1.0, successes / max(trials, 1))
    rest = (1 - seen) * math.log((1 - seen) / (1 - chance)) if seen < 1 else 0.0
    return math.exp(-trials * (seen * math.log(seen / chance) + rest))


def ranks_do_not_overlap(recording: Recording, *, padding: int, is_shuffle: bool = False) -> None:
    """Draws with replacement, and a dataset's own duplicates, repeat within a rank as well.

    If the sampler `is_shuffle`, it makes no such draws, and all but `padding` is too much.
    """
    for epoch in recording.epochs[:_MOST_EPOCHS]:
        # An infinite stream comes back to every sample after one epoch's worth.
        most = None if epoch.ended or not recording.size else recording.size // len(epoch.ranks)
        streams = {f"rank {rank}": each[:most] for rank, each in enumerate(epoch.ranks)}
        if shared := _shared(streams, padding, 1.0 if is_shuffle else recording.alpha):
            raise Violation(
                f"in epoch {epoch.number}, {shared:,} {recording.plural} came on more than "
                "one rank",
                actual=recording.listed(streams),
                cause="each rank takes its slice of a shuffle of its own. Use one seed on all "
                "ranks.",
            )


def workers_do_not_overlap(recording: Recording) -> None:
    """Likewise for workers, where it was seen which one gave each sample."""
    for epoch in recording.epochs[:_MOST_EPOCHS]:
        found = next(by_worker(epoch.ranks, recording.workers))
        streams = {f"worker {worker}": each for (_, worker), each in found.items()}
        if shared := _shared(streams, 0, recording.alpha):
            raise Violation(
                f"in epoch {epoch.number}, {shared:,} {recording.plural} came from more than one "
                "worker",
                actual=recording.listed(streams),
                cause="each worker goes through the dataset in an order of its own. Divide it by "
                "get_worker_info(), before any shuffle that differs from worker to worker.",
            )


def _shared(streams: Mapping[str, Pass], padding: int, alpha: float) -> int:
    """How many samples are in several streams, if that is more than chance and padding explain."""
    within, across, shared = _repeats([each.samples for each in streams.values()])
    if across <= padding:
        return 0
    # A shard that is drawn twice is one event, however many samples it brings.
    runs = [scrambled(s.samples[:-1]).view(np.int64) + s.samples[1:] for s in streams.values()]
    followers = _repeats(runs)
    events = [(within - followers[0], across - padding - followers[1])]
    if all(each.shards is not None for each in streams.values()):
        events.append(_repeats([_shards_of_repeats(s, shared) for s in streams.values()])[:2])
    within, across = min(events, key=lambda counts: counts[1])
    chance = binomial_tail(across, across + within, 1 - 1 / len(streams))
    return len(shared) if chance <= alpha else 0


def _shards_of_repeats(stream: Pass, shared: Ids) -> Ids:
    return unique(stream.units[np.isin(stream.samples, shared)])


def _repeats(streams: list[Ids]) -> tuple[int, int, Ids]:
    """How often a value comes again within a stream and in another, and the latter values."""
    distinct = [unique(each) for each in streams]
    pooled = np.concatenate(distinct)
    pooled.sort()
    again = pooled[1:][pooled[1:] == pooled[:-1]]
    return sum(map(len, streams)) - len(pooled), len(again), unique(again)
