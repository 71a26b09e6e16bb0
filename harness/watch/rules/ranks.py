"""Ranks and workers divide the samples, and ranks keep in step."""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.order import clones, overlaps
from pipecert.harness.order import recording as order
from pipecert.harness.order.arrays import unique
from pipecert.harness.order.chance import scrambled
from pipecert.harness.watch import events, sampling
from pipecert.harness.watch.identities import workers_of
from pipecert.harness.watch.loaders import Loader
from pipecert.harness.watch.orders import Order
from pipecert.harness.watch.processes import Pass
from pipecert.harness.watch.rules import causes
from pipecert.harness.watch.rules.declaring import blaming, loader_rule
from pipecert.harness.watch.run import WatchedRun

UNKNOWN_SAMPLES = "augmented samples without an index, a key or a file cannot be known again"

_MOST_EPOCHS = 4
# Fewer shards may be drawn alike by chance.
_FEWEST_UNITS = 4


def _require_several_ranks(loader: Loader) -> None:
    if len(loader.ranks) == 1:
        alone = loader.first.world == 1
        raise NoEvidence("there is only one rank" if alone else "only one rank reads the data")


@loader_rule("ranks get different samples", "training")
def ranks_differ(run: WatchedRun, loader: Loader) -> None:
    """Padding, repeated augmentation, and overlap by chance when drawing with replacement are
    fine. So are ranks that hold parts of one model."""
    _require_several_ranks(loader)
    found = run.order_of(loader)
    if _holds_its_repeats(found):
        return None
    with blaming(causes.of_same_ranks(loader)):
        with suppress(NoEvidence):
            clones.ranks_differ(found.recording)
            if found.identity.is_exact:
                return _require_shares(found)
        _require_shares(found)
        if not found.identity.is_exact:
            _require_fewer_than_all(
                [each.size for each in found.rounds[0].values()], loader, "rank"
            )
            raise NoEvidence(UNKNOWN_SAMPLES)
    if found.draws_freely:
        raise NoEvidence("the ranks got too few samples to compare")
    return None


def _holds_its_repeats(found: Order) -> bool:
    """Whether the dataset's own equal samples explain those of a stream's whole pass."""
    loader, epoch = found.loader, found.recording.epochs[0]
    if not (loader.built.is_stream and epoch.ended and "content" in found.identity.name):
        return False
    dataset, total = loader.first.dataset, len(epoch.samples)
    repeats = total - len(unique(epoch.samples))
    if size := dataset.stored or dataset.length:
        return total <= size and 0 < repeats <= size - (dataset.distinct or 1)
    first, *others = next(clones.by_worker(epoch.ranks, 0)).values()
    distinct = len(unique(first.samples))
    neighbours = unique(scrambled(first.samples[:-1]).view(np.int64) + first.samples[1:])
    is_copied = len(neighbours) > distinct + 1 and any(map(first.equals, others))
    return distinct <= 0.75 * len(first) and not is_copied


def _require_shares(found: Order) -> None:
    """Ranks that shuffle apart are no copies of each other, and still overlap."""
    loader, recording = found.loader, found.recording
    if sampling.is_weighted(loader) or recording.repeats > 1:
        return
    own = loader.built.samplers[-1]
    is_plain = own.kind in ("RandomSampler", "SequentialSampler", "DistributedSampler")
    is_undivided = len(loader.built.samplers) <= 2 and not sampling.dividers(loader)
    if found.identity.name == "index" and is_plain and is_undivided and own.length == found.size:
        raise Violation(
            f"each of the {len(loader.ranks)} ranks goes through all {found.size:,} samples",
            actual=recording.listed(recording.first),
            cause="",
        )
    is_exact_pass = (
        found.identity.name == "index" and not found.draws_freely and own.kind != "RandomSampler"
    )
    # torch's own sampler pads to a multiple of the ranks, and not to whole batches.
    is_torchs = {part.kind for part in loader.built.samplers} <= {
        "BatchSampler",
        "DistributedSampler",
    }
    padding = len(loader.ranks) - 1 if is_torchs else sampling.padding(loader)
    overlaps.ranks_do_not_overlap(recording, padding=padding, is_shuffle=is_exact_pass and is_plain)
    if loader.built.is_stream and loader.built.workers > 1:
        _require_workers_of_their_own(recording)


def _require_workers_of_their_own(recording: order.Recording) -> None:
    """Ranks may have just one worker's share in common, which is too little for their overlap."""
    epochs = [epoch for epoch in recording.epochs[:_MOST_EPOCHS] if epoch.ended]
    shares: dict[tuple[int, int], list[bytes]] = defaultdict(list)
    evidence: Counter[tuple[int, int]] = Counter()
    for epoch in epochs:
        for key, stream in next(clones.by_worker(epoch.ranks, 0)).items():
            shares[key].append(unique(stream.samples).tobytes())
            evidence[key] += len(unique(stream.units))
    owners: dict[tuple[bytes, ...], tuple[int, int]] = {}
    for key, share in shares.items():
        other = owners.setdefault(tuple(share), key)
        if other[0] != key[0] and evidence[key] >= _FEWEST_UNITS:
            raise Violation(
                f"worker {other[1]} of rank {other[0]} and worker {key[1]} of rank {key[0]} "
                "yield the same samples",
                cause="",
            )


def _require_fewer_than_all(counts: list[int], loader: Loader, who: str) -> None:
    """All that is left to see of a stream whose samples are few, or unknown, is their number."""
    dataset = loader.first.dataset
    size = dataset.stored or (dataset.length if who == "worker" else None)
    is_one_dataset = who == "worker" or len({p.loader.fingerprint for p in loader.passes}) == 1
    if loader.built.is_stream and is_one_dataset and len(counts) > 1 and set(counts) == {size}:
        raise Violation(
            f"each of {len(counts)} {who}s yields {size:,} samples, as many as the dataset holds",
            cause="each worker has a copy of the dataset, which ignores get_worker_info().",
        )


@loader_rule("workers get different samples", "training", "validation")
def workers_differ(run: WatchedRun, loader: Loader) -> None:
    """No two workers of a rank yield the same samples. Equal samples that the dataset really holds
    are fine."""
    if loader.built.workers < 2:
        raise NoEvidence("no loader has two workers")
    if not loader.built.is_stream:
        return  # The sampler runs in the rank, and torch hands each of its batches to one worker.
    found = run.order_of(loader)
    if _holds_its_repeats(found):
        return
    if not found.identity.is_exact:
        _require_fewer_than_all(np.bincount(workers_of(loader.first)).tolist(), loader, "worker")
    for rank in range(min(found.recording.world_size, 2)):
        epochs = [order.Epoch(e.number, e.ranks[rank : rank + 1]) for e in found.recording.epochs]
        own = replace(found.recording, epochs=epochs, repeats=1)
        try:
            clones.workers_differ(own)
        except NoEvidence:
            _require_fewer_than_all(
                np.bincount(workers_of(loader.first)).tolist(), loader, "worker"
            )
            raise
        if loader.role == "validation" or not sampling.is_weighted(loader):
            overlaps.workers_do_not_overlap(own)
    if not found.identity.is_exact:
        raise NoEvidence(UNKNOWN_SAMPLES)


@loader_rule("ranks take the same number of steps", "training")
def equal_steps(run: WatchedRun, loader: Loader) -> str | None:
    """Otherwise DDP hangs. Under its `join()` that is a warning. Ranks that agree to stop together
    are fine."""
    try:
        require_equal_steps(run, loader)
    except _UnderJoin:
        return "gives the ranks unequal numbers of steps, which join() makes up for"
    return None


class _UnderJoin(NoEvidence):
    pass


def require_equal_steps(run: WatchedRun, loader: Loader) -> None:
    rounds = [[*by_rank.values(), *_empty_passes(run, loader)] for by_rank in loader.rounds]
    rounds = [passes for passes in rounds if len(passes) > 1]
    if not rounds:
        _require_several_ranks(loader)
    # Passes may differ where a loader is restarted at its end, or where ranks stop together.
    is_in_step = run.has_succeeded and len(set(steps_by_rank(loader).values())) == 1
    is_restarted = len({len(by_rank) for by_rank in loader.rounds}) > 1
    epochs = []
    for number, passes in enumerate(rounds):
        lengths = [each.begun.length for each in passes]
        if run.is_shortened and None not in lengths and not is_restarted:
            ranks = [_steps(length or 0, True) for length in lengths]
        elif is_in_step and all(len(each.rows) for each in passes):
            ranks = [_steps(1, True) for _ in passes]
        else:
            ranks = [_steps(len(each.rows), each.is_whole) for each in passes]
        epochs.append(order.Epoch(number, ranks))
    if not epochs:
        raise NoEvidence("the ranks never read it at the same time")
    try:
        clones.equal_steps(order.Recording(epochs))
    except Violation as violation:
        if loader.first.process.all(events.JoinEvent):
            raise _UnderJoin from None
        violation.actual = None
        raise


def steps_by_rank(loader: Loader) -> dict[int, int]:
    """All backward passes of the process, since those that ranks share must pair up."""
    processes = {each.rank: each.process for each in loader.passes}
    return {rank: int(process.batches["backwards"].sum()) for rank, process in processes.items()}


def _steps(count: int, ended: bool) -> order.Pass:
    """A pass of which only the number of batches matters."""
    ones = np.broadcast_to(np.int64(1), min(count, 10**9))
    return order.Pass(ones, ended, ones)


def _empty_passes(run: WatchedRun, loader: Loader) -> list[Pass]:
    """One of each rank that got nothing at all."""
    found = {
        each.rank: each
        for process in run.processes
        for each in process.passes
        if each.rank not in loader.ranks and each.loader.site == loader.built.site
        if each.end == "exhausted" and not len(each.rows)
    }
    return [*found.values()]
