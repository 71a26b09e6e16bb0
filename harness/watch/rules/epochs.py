"""Every epoch has a new order."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.order import chance, epochs
from pipecert.harness.order.arrays import unique
from pipecert.harness.order.recording import Epoch, Recording
from pipecert.harness.watch.loaders import Loader, Round, counted
from pipecert.harness.watch.orders import Order
from pipecert.harness.watch.rules import causes
from pipecert.harness.watch.rules.declaring import loader_rule
from pipecert.harness.watch.rules.ranks import UNKNOWN_SAMPLES
from pipecert.harness.watch.run import WatchedRun

_FEWEST_SHARDS = _FEWEST_STEPS = 4
_FEWEST_RESTARTS = 8


@loader_rule("every epoch has a new order", "training")
def epochs_differ(run: WatchedRun, loader: Loader) -> None:
    """Epochs do not repeat their order, the members of their batches, or the shards that they
    read. It does not matter how they are reshuffled, or whether one iterator is kept for all."""
    found = run.order_of(loader)
    if (
        all(len(each.rows) == 1 and each.is_whole for each in loader.passes)
        and not found.draws_freely
    ):
        raise NoEvidence("an epoch is one batch, whose order does not matter")
    if any(
        each.built is loader.built and each.stage < loader.stage
        for each in run.having("validation")
    ):
        raise NoEvidence("it is an earlier model's validation, as for fitting a temperature")
    _require_no_replay(run, loader)
    _require_new_shards(found)
    recording = _as_epochs(found)
    try:
        try:
            epochs.epochs_differ(recording)
        except chance.Undecided:
            _require_new_starts(found)
            # So few shards may come in one order by chance, but the model saw one order all the
            # same.
            if recording.first[0].shards is None or not (
                recording.epochs[0].ended or len(recording.epochs) > 2
            ):
                raise
            epochs.epochs_differ(_without_shards(recording))
    except Violation as violation:
        if (
            "members" not in violation.message
            or loader.built.samplers[-1].kind == "SequentialSampler"
        ):
            violation.cause = causes.of_same_epochs(loader) or violation.cause
        raise
    if not found.identity.is_exact and found.identity.name != "index on its rank":
        raise NoEvidence(UNKNOWN_SAMPLES)


def _require_no_replay(run: WatchedRun, loader: Loader) -> None:
    """Steps that go on when every loader has stopped are on batches that were kept."""
    only, backwards = loader.first, loader.first.process.batches["backwards"]
    last = int(only.rows[-1])
    others = [
        p for each in run.having("training") for p in each.passes if p.process is only.process
    ]
    if len(loader.rounds) > 1 or only.end != "exhausted" or any(p.rows[-1] > last for p in others):
        return
    during, after = int(backwards[only.rows[0] : last].sum()), int(backwards[last:].sum())
    if during >= _FEWEST_STEPS and after > min(during, 250):
        raise Violation(
            f"it is read only once, in {counted(len(only.rows), 'batch')}, and training then goes "
            "on for at least as many steps",
            cause="itertools.cycle(loader) keeps the first epoch's batches and replays them. Loop "
            "over the loader again.",
        )


def _require_new_starts(found: Order) -> None:
    """A pass of one small batch may repeat by chance, but not time after time."""
    first, *later = (epoch.samples for epoch in found.recording.epochs)
    is_part = found.identity.name == "index" and 4 * len(first) <= (found.size or 0)
    if is_part and len(later) >= _FEWEST_RESTARTS and all(np.array_equal(first, s) for s in later):
        raise Violation(
            f"it is started {len(later) + 1:,} times, as by next(iter(loader)), and each time "
            f"gives the same {len(first):,} of its {found.size:,} samples",
            cause="each step starts a new pass in the same order. Keep one iterator.",
        )


def _as_epochs(found: Order) -> Recording:
    """One long pass may go through the dataset many times."""
    recording = found.recording
    first, *later = recording.epochs
    if later and not first.ended and 2 * len(first.samples) <= len(later[0].samples):
        recording = replace(
            recording, epochs=later
        )  # A trial step, after which epoch 0 starts over.
    if later:
        return recording
    samples = recording.epochs[0].samples
    size = recording.size if found.identity.name == "index" else len(unique(samples))
    if not size or len(samples) < 1.25 * size or recording.repeats > 1:
        return recording
    ranks = [replace(each, ended=False) for each in recording.first]
    return replace(recording, epochs=[Epoch(0, ranks)], size=size)


def _without_shards(recording: Recording) -> Recording:
    plain = [Epoch(e.number, [replace(p, shards=None) for p in e.ranks]) for e in recording.epochs]
    return replace(recording, epochs=plain)


def _opened(by_rank: Round) -> list[list[int]]:
    """For each worker of each rank, the shards that it opened."""
    found: dict[tuple[int, int], list[int]] = {}
    for rank, each in by_rank.items():
        for tally in each.tallies:
            for worker, shards in tally.shards.items():
                found.setdefault((rank, worker), []).extend(shards)
    return [found[key] for key in sorted(found)]


def _require_new_shards(found: Order) -> None:
    """Shards that are drawn, and not all read, must be drawn anew. No shuffle buffer hides that."""
    rounds = [r for r in found.rounds if not any(each.end == "cut" for each in r.values())]
    opened = [_opened(by_rank) for by_rank in rounds]
    if len(opened) < 2 or not opened[0] or any(other != opened[0] for other in opened[1:]):
        return
    drawn = [shard for shards in opened[0] for shard in shards]
    listed = max(tally.listed_shards for each in rounds[0].values() for tally in each.tallies)
    counts = np.unique(drawn, return_counts=True)[1]
    # Readers that divide a shard each open it, and a few shards come in one order by chance.
    is_drawn = len(counts) >= _FEWEST_SHARDS and any(len(set(s)) < len(s) for s in opened[0])
    is_uneven = (is_drawn and counts.min() < counts.max()) or len(counts) < listed
    is_complete = max(map(len, opened[0])) < 64 or counts.max() > counts.min() + 1
    if len(counts) > 1 and len(drawn) >= _FEWEST_SHARDS and is_uneven and is_complete and listed:
        raise Violation(
            f"all {len(opened)} epochs begin with the same {counted(len(drawn), 'shard')} in "
            "the same "
            f"order: {len(counts)} of the {listed} that the dataset lists",
            cause="shards are drawn with a seed that the epoch does not reach.",
        )
