"""An epoch reaches the whole training set."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.order import coverage
from pipecert.harness.order.arrays import unique
from pipecert.harness.order.recording import Epoch, Recording
from pipecert.harness.watch import events, sampling
from pipecert.harness.watch.identities import ranks_share_a_dataset
from pipecert.harness.watch.loaders import Loader, counted
from pipecert.harness.watch.orders import BY_INDEX, Order
from pipecert.harness.watch.recorder import layout
from pipecert.harness.watch.rules import causes
from pipecert.harness.watch.rules.declaring import Suspicion, blaming, loader_rule
from pipecert.harness.watch.run import WatchedRun

SHARDED_TWICE = (
    "it is sharded twice: each rank builds a dataset of its own share, and {} divides that again."
)
_SWAPS_VIEWS = (
    "shuffle() swaps items, and those of a tensor or a 2-D array are views. Index it with "
    "torch.randperm."
)
_LOSSY = 0.85


@loader_rule("an epoch covers the training set", "training")
def covers_dataset(run: WatchedRun, loader: Loader) -> str | None:
    """A whole pass leaves out no more than a tail, and not the same one each time. A `Subset`,
    weights, drawing with replacement, repeated augmentation, a sampler that is asked for fewer
    samples and a pass that ends early are not judged, unless a shuffle of a tensor made the
    repeats. A sampler of a smaller dataset fails, as does one weight per class."""
    require_not_used_up(loader)
    _require_one_resumption(loader)
    found = run.order_of(loader)
    warning = require_reach(found) or _require_sound_shuffles(run, loader)
    try:
        _require_coverage(found)
    except NoEvidence as reason:
        raise Suspicion(str(reason), warning or getattr(reason, "warning", None)) from None
    return warning


def require_not_used_up(loader: Loader) -> None:
    """Passes that deliver nothing belong to no loader, and would go unseen."""
    own = [each for each in loader.passes if each.process is loader.first.process]
    last, passes = own[-1], loader.first.process.passes
    later = [p for p in passes if p.loader == last.loader and p.begun.number > last.begun.number]
    is_read_once = [each for each in own if each.end == "exhausted"] == [last]
    if is_read_once and later and all(p.end == "exhausted" and not len(p.rows) for p in later):
        raise Violation(
            f"it gives {counted(last.size, 'sample')}, and then none in "
            f"{counted(len(later), 'later pass')}",
            cause="its dataset or sampler is a generator, which one pass uses up, or the loop "
            "keeps one iterator. Start anew for each pass.",
        )


def _require_one_resumption(loader: Loader) -> None:
    own = [each for each in loader.passes if each.process is loader.first.process and each.end]
    if len(own) > 1 and all(each.is_resumed and each.size == own[0].size for each in own):
        raise Violation(
            f"each of its {len(own)} passes skips its first batches",
            cause="the loader that resumes, as from skip_first_batches, is kept for later epochs. "
            "Use it only for the first.",
        )


def require_reach(found: Order) -> str | None:
    """Whether the sampler can draw every index, and those lead to every sample."""
    own, size = found.loader.built.samplers[-1], found.size or 0
    if found.loader.built.is_stream or found.loader.first.column("index").min() < 0:
        return None
    is_weights = own.kind == "WeightedRandomSampler"
    reach = own.tables.get("weights") if is_weights else own.dataset_length
    if not reach or not found.loader.first.column("index").max() < reach < size:
        return _require_every_place(found.loader)
    said = f"draws only from the first {reach:,} of its {size:,} samples"
    if not is_weights:
        raise Violation(f"it {said}", cause=f"{own.kind} was built for another, smaller dataset.")
    if 4 * reach <= min(size, own.length or 0):
        raise Violation(f"it {said}", cause=f"{own.kind} needs a weight per sample, not per class.")
    return f"{said}: the others have no weight"


def _require_every_place(loader: Loader) -> str | None:
    """A wrapper that is as long as its parts together should lead to each of their samples."""
    whole = next((r for r in loader.rounds if all(p.is_whole for p in r.values())), None)
    outer, *parts = (loader.first.process.sources[number] for number in loader.built.sources)
    is_wrapper = not parts or outer.length == sum(part.length or 0 for part in parts)
    is_chosen = any(source.kind == "Subset" for source in (outer, *parts))
    if not whole or not is_wrapper or is_chosen or (loader.draws and loader.role == "training"):
        return None
    indices, places, contents = (
        unique(np.concatenate([each.column(name) for each in whole.values()]))
        for name in ("index", "place", "content")
    )
    sources = unique(places >> layout.POSITION_BITS)
    # Pairs may share their first member, which gives them their place.
    is_repeating = places[0] >= 0 and contents[0] and len(contents) <= len(places) < len(indices)
    if len(indices) != outer.length or not is_repeating:
        return None
    said = f"gives only {len(places):,} different samples for its {len(indices):,} indices"
    if len(sources) < len({part.data_key or part.number for part in parts if part.length}):
        raise Violation(
            f"it {said}, and none from one of the datasets that its length counts",
            cause=f"{outer.kind}.__getitem__ sends an index to the wrong dataset.",
        )
    return f"{said}. Its dataset puts some in the place of others"


def _require_sound_shuffles(run: WatchedRun, loader: Loader) -> str | None:
    """Swapping the rows of a tensor loses half of them. That may be of other data than this."""
    shuffles = [event for each in run.processes for event in each.all(events.LossyShuffleEvent)]
    if not shuffles:
        return None
    found = run.order_of(loader)
    shuffle = next((each for each in shuffles if each.rows == found.size), shuffles[0])
    said = (
        f"the shuffle at {shuffle.site} repeats some of its {shuffle.rows:,} rows and loses others"
    )
    for by_rank in loader.rounds[:2] if not sampling.is_weighted(loader) else ():
        for name in ("index", "place", "origin", "content"):
            values = next(iter(by_rank.values())).column(name)
            is_known = (values >= 0 if values.dtype.kind == "i" else values > 0).all()
            distinct = len(unique(values))
            if is_known and 0.1 * len(values) < distinct < _LOSSY * len(values) - len(by_rank):
                raise Violation(
                    f"a pass of {len(values):,} samples holds only {distinct:,} different ones, "
                    f"and {said}",
                    cause=_SWAPS_VIEWS,
                )
    return f"may lack samples: {said}, since {_SWAPS_VIEWS.removesuffix('.')}"


def _require_coverage(found: Order) -> None:
    loader = found.loader
    if loader.built.is_stream:
        return require_whole_stream(found)
    _require_different_samples(loader)
    if found.draws_freely:
        raise NoEvidence("samples are drawn by weight, with replacement or repeatedly")
    recording = indexed(found)
    whole = [epoch for epoch in recording.epochs if epoch.ended]
    if not whole:
        return require_planned_coverage(found)
    if len(whole) > 1 and len(whole[0].samples) < len(whole[1].samples):
        whole = whole[1:]  # The run resumed in the middle of an epoch.
    size, tail = recording.size or 0, sampling.tail(loader, recording.size or 0)
    if not ranks_share_a_dataset(loader):
        return _require_own_datasets(found, whole)
    by_rank = next(
        (r for r in found.rounds if all(p.is_whole for p in r.values())), found.rounds[0]
    )
    is_short = min(len(epoch.samples) for epoch in whole) < size - tail - size % len(by_rank)
    if is_short and sampling.is_asked_for_fewer(loader, by_rank, size):
        raise NoEvidence("the sampler is asked for fewer samples than the dataset has")
    _require_one_pass(found, replace(recording, epochs=whole))
    return None


def _require_different_samples(loader: Loader) -> None:
    """Indices cover nothing if the dataset gives one sample for all of them."""
    first = loader.first
    content, origin, flags = (first.column(name) for name in ("content", "origin", "flags"))
    if not content[0] or (content != content[0]).any():
        return
    is_held = origin[0] and (origin == origin[0]).all() and not flags[0] & layout.FROM_FILE
    is_telling = (flags[0] & layout.DISTINCTIVE and not is_held) or (origin != origin[0]).any()
    is_one_place = len(unique(first.column("place"))) == 1 and first.column("place")[0] >= 0
    if (indices := len(unique(first.column("index")))) >= 8 and (is_telling or is_one_place):
        raise Violation(
            f"{indices:,} different indices all gave the same sample",
            cause="__getitem__ ignores its index, or returns one buffer that it fills again.",
        )


def indexed(found: Order) -> Recording:
    if found.identity.name == "index":
        recording = found.recording
    else:
        recording = found.recording_by(BY_INDEX, found.rounds)
    if recording.nouns[0] != "index":
        raise NoEvidence("the sampler yields keys that are no positions in the dataset")
    return recording


def _require_one_pass(found: Order, recording: Recording) -> None:
    loader, size = found.loader, recording.size or 0
    is_short = len(recording.epochs[0].samples) < size
    cause = causes.of_lost_samples(loader)
    if not is_short and len(loader.ranks) > 1:
        cause = causes.of_same_ranks(loader)
    with blaming(cause):
        # Too many samples are the business of the rule on ranks.
        coverage.one_pass(
            recording, padding=size * len(loader.ranks), tail=sampling.tail(loader, size)
        )
        with suppress(NoEvidence):
            coverage.tail_changes(recording)


def are_shares_of_one_set(loader: Loader) -> bool:
    """Whether the ranks' different datasets were cut from one, and not each drawn at random."""
    first, second = [*max(loader.rounds, key=len).values()][:2]
    sources = [first.process.sources[number] for number in loader.built.sources]
    is_cut = any(source.is_slice or source.kind == "Subset" for source in sources)
    is_read = bool((first.column("flags") & layout.FROM_FILE).all())
    return is_cut or is_read or first.loader.seed == second.loader.seed


def _require_own_datasets(found: Order, whole: list[Epoch]) -> None:
    loader = found.loader
    for at, each in enumerate(found.rounds[0].values()):
        epochs = [Epoch(epoch.number, epoch.ranks[at : at + 1]) for epoch in whole]
        own = replace(indexed(found), epochs=epochs, size=each.dataset.length)
        dividers = sampling.dividers(loader)
        tail = sampling.tail(loader, own.size or 0)
        if not dividers and len(epochs[0].samples) < (own.size or 0) - tail:
            raise NoEvidence("the sampler is asked for fewer samples than the dataset has")
        try:
            coverage.one_pass(
                own,
                padding=own.size or 0,
                tail=tail if not dividers else min(tail, (own.size or 0) // 3),
            )
        except Violation as violation:
            if not are_shares_of_one_set(loader):
                raise Suspicion(
                    "each rank has other data",
                    "has a different dataset on each rank, and reads only a share of it",
                ) from None
            violation.message = (
                f"each rank has a dataset of its own. Of rank {each.rank}'s, {violation.message}"
            )
            violation.cause = SHARDED_TWICE.format(
                dividers[0][0].kind if dividers else "its sampler"
            )
            raise


def require_planned_coverage(found: Order) -> None:
    """No pass ran to its end, but torch's sampler says beforehand how much it leaves out."""
    loader = found.loader
    dividers, size = sampling.dividers(loader), found.size or 0
    is_torchs = any(part.kind == "DistributedSampler" for part, _ in dividers)
    planned = (loader.first.begun.length or size) * sampling.batch_size(loader) * len(loader.ranks)
    if (
        is_torchs
        and sampling.is_divided_wrongly(loader)
        and planned < size - sampling.padding(loader)
    ):
        raise Violation(
            f"a whole pass would be {counted(loader.first.begun.length or 0, 'batch')} on each "
            f"rank, which is at most {planned:,} of the {size:,} samples",
            cause=causes.of_lost_samples(loader) or "",
        )
    raise NoEvidence("no pass ran to its end")


def require_whole_stream(found: Order) -> None:
    """A stream's stated length may be a guess, so only a simple fraction of it is a fault."""
    loader, first = found.loader, found.loader.first
    whole = [epoch for epoch in found.recording.epochs if epoch.ended]
    if not whole:
        raise NoEvidence(
            "the stream is infinite" if loader.built.is_infinite else "no pass ran to its end"
        )
    sources = [first.process.sources[number] for number in loader.built.sources]
    total = len(whole[0].samples)
    slack = sampling.padding(loader) * max(loader.built.workers, 1)
    size = max((source.length or source.stored or 0 for source in sources), default=0)
    if total > size * first.world + slack:  # That length counts shards or files.
        size = 0
    size = size or first.begun.stated_samples or 0
    if not size:
        raise NoEvidence("the length of the iterable dataset is not known")
    if total >= size - min(slack, size // 3):
        return
    parts = round(size / total)
    readers = {first.world, loader.built.workers, first.world * loader.built.workers}
    has_length = any(source.length == size for source in sources)
    is_fraction = parts > 1 and abs(total * parts - size) <= slack * parts
    if is_fraction and (has_length or parts in readers):
        is_dealt = loader.built.trainer and first.world > 1
        raise Violation(
            f"in epoch {whole[0].number}, all ranks together got {total:,} of the dataset's "
            f"{size:,} samples",
            cause="it is sharded twice: the dataset takes its rank's share, and the trainer "
            "divides that again."
            if is_dealt
            else "it is sharded twice, or among more ranks or workers than there are.",
        )
    raise NoEvidence("the stream yields another number of samples than its dataset seems to hold")
