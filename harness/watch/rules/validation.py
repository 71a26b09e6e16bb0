"""Validation sees all of its samples, and sees them the same way each time."""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.order import coverage
from pipecert.harness.order.arrays import unique
from pipecert.harness.watch import events, sampling
from pipecert.harness.watch.identities import agreement, ranks_share_a_dataset, recurrence
from pipecert.harness.watch.loaders import Loader, Round, counted
from pipecert.harness.watch.orders import BY_INDEX, Order
from pipecert.harness.watch.processes import Array, Pass
from pipecert.harness.watch.rules import causes
from pipecert.harness.watch.rules.coverage import (
    are_shares_of_one_set,
    indexed,
    require_not_used_up,
    require_planned_coverage,
    require_reach,
    require_whole_stream,
)
from pipecert.harness.watch.rules.declaring import Suspicion, blaming, loader_rule
from pipecert.harness.watch.run import GLANCE, WatchedRun

_DROP_LAST = "drop_last=True drops the last, short batch. Validation needs it."
_AUGMENTED = "it has the training transform, perhaps through a dataset that both splits share."
_MOST_ROUNDS = 8


@loader_rule("validation sees every sample", "validation")
def validates_all(run: WatchedRun, loader: Loader) -> str | None:
    """None is lost or drawn at random. A shuffled order is fine, as is every rank or only one
    reading all of it, and a short sanity pass. One rank alone reading just its share is not.
    Padding is a warning."""
    found = run.order_of(loader)
    require_not_used_up(loader)
    _require_no_draw(found)
    warning = require_reach(found)
    whole = [r for r in loader.rounds if all(each.is_whole for each in r.values())]
    whole = [
        r for r in whole if len(r) == len(loader.ranks) or not all(map(_is_glance, r.values()))
    ]
    if not run.has_succeeded:  # A crash may have kept the other ranks from their pass.
        whole = [r for r in whole if len(r) == loader.first.world]
    for by_rank in whole[-_MOST_ROUNDS:]:
        _require_no_lone_share(run, by_rank)
    if loader.built.is_stream:
        _require_stream(found, whole)
        return None
    if not whole:
        _require_planned(found)
    indexed(found)
    rounds = [r for r in whole[-_MOST_ROUNDS:] if not _is_completed(run, loader, r)]
    padded = [_require_round(found, by_rank) for by_rank in rounds]
    return warning if _is_trimmed(loader) else next(filter(None, padded), warning)


def _is_completed(run: WatchedRun, loader: Loader, by_rank: Round) -> bool:
    """A second loader may score the tail that this one drops, as in torch's ImageNet example."""
    first = loader.first
    rests = [
        each.first
        for each in run.having("validation")
        if each.first.process is first.process and first.loader.sources[0] in each.built.sources[1:]
    ]
    if not rests:
        return False
    own = np.concatenate([*map(_samples_of, by_rank.values())])
    joined = (np.concatenate([own, _samples_of(rest)]) for rest in rests)
    return any(len(unique(both)) == len(both) == first.dataset.length for both in joined)


def _is_trimmed(loader: Loader) -> bool:
    is_accelerates = loader.built.samplers[0].kind == "BatchSamplerShard"
    return is_accelerates and bool(loader.first.process.all(events.TrimmedEvent))


def _is_glance(each: Pass) -> bool:
    """One rank may take a batch to draw, which may be all that it has."""
    return not each.end and len(each.rows) <= GLANCE


def _require_no_lone_share(run: WatchedRun, by_rank: Round) -> None:
    """A rank that validates alone must not read just what is its share when all take part."""
    alone, *others = by_rank.values()
    if others or alone.world == 1 or _is_glance(alone):
        return
    scored = run.having("validation")
    turns = Counter(each.rank for loader in scored for each in loader.passes)
    own = _samples_of(alone)
    for loader in scored if turns[alone.rank] > min(turns.values()) else ():
        shared = [r for r in loader.rounds if len(r) > 1 and alone.rank in r]
        for together in shared[-1:]:
            total = len(unique(np.concatenate([*map(_samples_of, together.values())])))
            if total >= 1.5 * len(own) and np.array_equal(own, _samples_of(together[alone.rank])):
                raise Violation(
                    f"rank {alone.rank} alone scores {counted(len(own), 'sample')}: just its share "
                    f"of the {total:,} that {len(together)} ranks score through {loader.site}",
                    cause="its sampler or dataset is still sharded. Give a pass on one rank a "
                    "loader of its own, over the whole set.",
                )


def _samples_of(each: Pass) -> Array:
    places = each.column("place")
    return unique(places if places.min(initial=0) >= 0 else each.column("content"))


def _require_no_draw(found: Order) -> None:
    loader = found.loader
    for part in loader.built.samplers:
        is_fewer = part.kind.endswith("RandomSampler") and 0 < part.numbers.get(
            "num_samples", 0
        ) < (found.size or 0)
        is_drawn = part.numbers.get("replacement") or (
            part.kind == "WeightedRandomSampler" and is_fewer
        )
        if not part.is_dataset and (is_drawn or is_fewer):
            raise Violation(
                f"its samples are drawn at random, by {part.kind}",
                cause="it has a sampler that is meant for training, so each score is of other "
                "samples.",
            )
    # Passes of one length that the script itself ends must hold the same samples.
    rank = loader.ranks[0]
    passes = [
        p
        for p in loader.passes
        if p.rank == rank and not p.end and len(p.rows) > GLANCE and not p.is_whole
    ]
    if (
        found.identity.is_exact
        and not found.is_shortened
        and not any(p.is_whole for p in loader.passes)
    ):
        for first, second in itertools.pairwise(passes[:_MOST_ROUNDS]):
            one, other = found.identity.of(first), found.identity.of(second)
            if len(one) == len(other) and (shared := np.isin(other, one).mean()) < 0.9:
                raise Violation(
                    f"two validations of {counted(len(one), 'sample')} each have only "
                    f"{shared:.0%} in common",
                    cause="it is shuffled or infinite, and the loop ends early, so each score is "
                    "of other samples.",
                )


def _require_planned(found: Order) -> None:
    """No pass ran to its end, but the samplers tell what one would lose."""
    loader = found.loader
    outer, *inner = loader.built.samplers
    drops = outer.kind == "BatchSampler" and outer.numbers.get("drop_last") and inner
    lost = (inner[0].length or 0) % int(outer.numbers.get("batch_size") or 1) if drops else 0
    if found.is_shortened and lost:
        raise Violation(
            f"a whole pass would lose its last {counted(lost, 'sample')}", cause=_DROP_LAST
        )
    require_planned_coverage(found)


def _require_round(found: Order, by_rank: Round) -> str | None:
    loader = replace(found.loader, rounds=[by_rank])
    recording = found.recording_by(BY_INDEX, [by_rank])
    ranks = recording.first
    drops = any(part.numbers.get("drop_last") for part in loader.built.samplers)
    with blaming(causes.of_lost_samples(loader) or (_DROP_LAST if drops else None)):
        is_shared = len(by_rank) == 1 or ranks_share_a_dataset(found.loader)
        is_replicated = all(
            np.array_equal(np.sort(each.samples), np.sort(ranks[0].samples)) for each in ranks
        )
        if not is_shared and sampling.dividers(loader) and not are_shares_of_one_set(found.loader):
            is_shared = True
        if is_shared and not is_replicated:
            return _require_once(Order(loader), by_rank, sampling.padding(loader))
        for rank, each in by_rank.items():
            alone = replace(loader, rounds=[{rank: each}])
            _require_once(
                Order(alone),
                {rank: each},
                sampling.padding(loader),
                is_divided=len(by_rank) < each.world,
            )
    return None


def _require_once(
    found: Order, by_rank: Round, padding: int, *, is_divided: bool = True
) -> str | None:
    loader, recording = found.loader, found.recording_by(BY_INDEX, [by_rank])
    size, own = recording.size or 0, loader.built.samplers[-1]
    lists = {
        each.loader.samplers[-1].indices: each.loader.samplers[-1].length or 0
        for each in by_rank.values()
    }
    offered = sum(lists.values()) if own.indices else sum(each.size for each in by_rank.values())
    is_chosen = offered < size - (len(by_rank) if own.indices else padding + len(by_rank))
    if is_chosen and (
        sampling.is_asked_for_fewer(loader, by_rank, size)
        or not (is_divided or sampling.dividers(loader))
    ):
        recording = replace(recording, size=offered, are_indices=False)
    return coverage.exactly_once(recording, padding=padding)


def _require_stream(found: Order, whole: list[Round]) -> None:
    loader = found.loader
    if dropped := max(each.dropped for each in loader.passes):
        raise Violation(
            f"a worker's last {counted(dropped, 'sample')} are read and not evaluated",
            cause=_DROP_LAST,
        )
    for each in loader.passes:
        stated, batch = each.begun.stated_samples or 0, loader.built.batch_size or 1
        if (
            not each.end
            and len(each.rows) == -(-stated // batch)
            and each.size < stated
            and not found.is_shortened
        ):
            raise Violation(
                f"the loop stops after len(loader) = {len(each.rows)} batches, which held "
                f"{each.size:,} of {stated:,} samples",
                cause="each worker ends with a short batch, so a stream has more batches than "
                "its length says.",
            )
    if not whole:
        raise NoEvidence("no pass ran to its end")
    shard = next(
        (part for part in loader.built.samplers if part.kind == "IterableDatasetShard"), None
    )
    stated = loader.built.samplers[-1].length or 0
    total = sum(each.size for each in whole[0].values())
    if shard and shard.numbers.get("drop_last") and total < stated:
        raise Violation(f"{total:,} of {stated:,} samples are evaluated", cause=_DROP_LAST)
    readers = len(whole[0]) * max(loader.built.workers, 1)
    if stated == loader.first.dataset.stored and 0 < stated - total == stated % readers:
        raise Violation(
            f"{total:,} of {stated:,} samples are evaluated",
            cause=f"each of {readers} ranks or workers takes an equal share, and none the rest.",
        )
    require_whole_stream(Order(replace(loader, rounds=whole[:1])))


@loader_rule("validation is not augmented at random", "validation")
def validation_repeats(run: WatchedRun, loader: Loader) -> str | None:
    """A sample comes out the same in every pass. With only one pass, a random transform of
    torchvision's that draws numbers fails too. Tokens that `collate_fn` masks are a warning, as
    is test-time augmentation: three or more passes in a row, and no others."""
    pairs = _comparable(loader)
    if not loader.draws and _is_rebuilt_in_variants(loader):
        raise NoEvidence("it is built in several variants, which cannot be told apart")
    shares = [share for first, second in pairs if (share := _sameness(first, second)) is not None]
    if shares and min(shares) < 1:
        drawn = sorted(
            {name for each in loader.passes for d in each.draws.values() for name in d.starts}
        )
        lines = [f"{1 - min(shares):.0%} of its samples differ from one pass to another"]
        lines += [f"it holds {', '.join(loader.built.random_transforms)}"] * bool(
            loader.built.random_transforms
        )
        lines += [f"it draws from {', '.join(drawn)}"] * bool(drawn)
        if _is_scored_in_a_row(loader):
            raise Suspicion(
                "it seems to be augmented at test time",
                f"is scored {len(loader.rounds)} times in a row, and {lines[0]}. That is right "
                "only for test-time augmentation",
            )
        raise Violation("; ".join(lines), cause=_AUGMENTED)
    warning = _require_same_batches(loader)
    if shares:
        return warning
    unseeded = {
        n for p in loader.passes for d in p.draws.values() for n in d.starts if n not in d.reseeded
    }
    if unseeded and loader.built.random_transforms:
        raise Violation(f"it applies {', '.join(loader.built.random_transforms)}", cause=_AUGMENTED)
    if unseeded and loader.augments:
        raise Suspicion(
            "validation ran only once",
            "draws random numbers in validation. A second validation would show whether "
            "samples change",
        )
    if not loader.first.column("content").all():
        raise NoEvidence("its samples are not in main memory")
    if len(loader.rounds) < 2:
        raise NoEvidence("validation ran only once")
    return warning


def _is_scored_in_a_row(loader: Loader) -> bool:
    passes = [each for each in loader.passes if each.process is loader.first.process]
    between = loader.first.process.batches["pass"][passes[0].rows[0] : passes[-1].rows[-1] + 1]
    return len(passes) > 2 and len(between) == sum(len(each.rows) for each in passes)


def _is_rebuilt_in_variants(loader: Loader) -> bool:
    """One line may build it twice in a row with other transforms, as for flips at test time."""
    passes = [each for each in loader.passes if each.process is loader.first.process]
    return any(
        first.loader.number != second.loader.number
        and not first.process.batches["backwards"][first.rows[-1] : second.rows[0]].any()
        and _sameness([first], [second]) not in (None, 1)
        for first, second in itertools.pairwise(passes[:_MOST_ROUNDS])
    )


def _comparable(loader: Loader) -> list[tuple[list[Pass], list[Pass]]]:
    rounds = [[*by_rank.values()] for by_rank in loader.rounds[:_MOST_ROUNDS]]
    if len(loader.ranks) > 1 and not loader.built.is_stream:
        if len({each.loader.fingerprint for each in loader.passes}) > 1 or not loader.draws:
            rounds = [
                [each for each in passes if each.rank == loader.ranks[0]] for passes in rounds
            ]
        elif (
            len(rounds) == 1
            and loader.first.column("origin").all()
            and ranks_share_a_dataset(loader)
        ):
            rounds = [rounds[0][:1], rounds[0][1:]]
    pairs = itertools.pairwise(filter(None, rounds))
    return [(first, second) for first, second in pairs if not _is_set_anew(first[0], second[0])]


def _is_set_anew(first: Pass, second: Pass) -> bool:
    """The script changed the dataset in between, as for another corruption or a flip."""
    is_one_loader = first.process is second.process and first.loader is second.loader
    is_random = bool(first.draws and second.draws)
    return is_one_loader and first.begun.settings != second.begun.settings and not is_random


def _sameness(first: list[Pass], second: list[Pass]) -> float | None:
    """The share of samples that are the same in both, if any can be matched."""
    shapes = {
        tuple(tally.inputs["delivered"].shape)
        for each in (first[0], second[0])
        for tally in each.tallies
        if "delivered" in tally.inputs
    }
    if len(shapes) == 2 and not first[0].draws:
        return None  # Progressive resizing.
    if first[0].column("index").min() >= 0:
        share = agreement(first, second, "content")
        is_reordered = share is not None and share < 1 and recurrence(first, second) == 1
        return 1.0 if is_reordered else share
    if all(each.is_whole for each in first):
        return recurrence(first, second)
    if all(each.is_whole for each in second):
        return recurrence(second, first)
    return None


def _require_same_batches(loader: Loader) -> str | None:
    made: dict[int, int] = {}
    for each in loader.passes:
        for batch in (batch for tally in each.tallies for batch in tally.collated):
            if made.setdefault(batch.members, batch.batch) != batch.batch:
                if not batch.is_float:
                    return "masks its tokens at random, so its score varies from pass to pass"
                raise Violation(
                    "its collate_fn makes another batch of the same samples each time",
                    cause="it shares the training collate_fn, with mixup or another augmentation.",
                )
    return None
