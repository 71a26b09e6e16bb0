"""Decide what tells one sample of a loader from another: its index, if that can be trusted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pipecert.harness.order.arrays import unique
from pipecert.harness.order.chance import scrambled
from pipecert.harness.watch.loaders import Loader
from pipecert.harness.watch.overlap import look_up
from pipecert.harness.watch.processes import Array, Pass
from pipecert.harness.watch.recorder import layout
from pipecert.harness.watch.sampling import dividers

_MOST_COMPARED = 100_000
_FEWEST_COMPARED = 3
_LABELS_IN_A_ROW = 12
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Identity:
    """Unless it `is_exact`, equal values prove a repeat, but unequal ones prove nothing."""

    name: str
    of: Callable[[Pass], Array]
    is_exact: bool = True


def _by(name: str, column: str, *, is_exact: bool = True) -> Identity:
    return Identity(name, lambda each: each.column(column).view(np.int64), is_exact)


def _start(passes: Sequence[Pass], column: str) -> Array:
    counts = np.cumsum([each.size for each in passes])
    wanted = passes[: int(np.searchsorted(counts, _MOST_COMPARED)) + 1]
    return np.concatenate([each.column(column)[:_MOST_COMPARED] for each in wanted])


def _is_known(values: Array) -> Array:
    known: Array = values >= 0 if values.dtype.kind == "i" else values > 0
    return known


def agreement(
    first: Sequence[Pass], second: Sequence[Pass], column: str, key: str = "index"
) -> float | None:
    """Of the samples that both have under one `key`, the share that is equal in `column`."""
    keys, others = _start(first, key), _start(second, key)
    order = np.argsort(keys)
    found, places = look_up(keys[order], others)
    mine, theirs = _start(first, column)[order[places]], _start(second, column)[found]
    is_known = _is_known(mine) & _is_known(theirs) & _is_known(others[found])
    if is_known.sum() < _FEWEST_COMPARED:
        return None
    return float((mine == theirs)[is_known].mean())


def recurrence(first: Sequence[Pass], second: Sequence[Pass], column: str = "content") -> float:
    """The share of the second's contents that the first delivered too."""
    return float(np.isin(_start(second, column), _start(first, column)).mean())


def halves(loader: Loader) -> tuple[list[Pass], list[Pass]] | None:
    """Its first two rounds."""
    if len(loader.rounds) < 2:
        return None
    return [*loader.rounds[0].values()], [*loader.rounds[1].values()]


def is_unaugmented(loader: Loader) -> bool:
    rounds = halves(loader)
    return rounds is not None and recurrence(*rounds) > 0.75


def _of_rank(loader: Loader, rank: int) -> list[Pass]:
    return [each for each in loader.passes if each.rank == rank]


def ranks_share_a_dataset(loader: Loader) -> bool:
    """Whether an index names the same sample on every rank."""
    if len(loader.ranks) < 2:
        return True
    first, second = (_of_rank(loader, rank) for rank in loader.ranks[:2])
    is_built_alike = first[0].loader.fingerprint == second[0].loader.fingerprint
    if (origin := agreement(first, second, "origin")) is not None:
        return origin > NEARLY_ALL
    if (content := agreement(first, second, "content")) is None:
        holds_the_same = first[0].loader.holdings == second[0].loader.holdings
        return is_built_alike or (holds_the_same and bool(dividers(loader)))
    if content > NEARLY_ALL:
        return True
    is_steady = len(first) > 1 and (agreement(first[:1], first[1:], "content") or 0) > NEARLY_ALL
    scalars = agreement(first, second, "scalars")
    return (
        is_built_alike
        and not is_steady
        and (loader.draws or scalars is None or scalars > NEARLY_ALL)
    )


def _index_lasts(loader: Loader) -> bool:
    """A dataset may shuffle itself between epochs, behind a sampler that counts up."""
    passes = _of_rank(loader, loader.ranks[0])
    if len(passes) < 2:
        return True
    early, late = passes[:1], passes[1:2]
    shares = {
        name: agreement(early, late, name) for name in ("place", "origin", "scalars", "content")
    }
    differs = {name for name, share in shares.items() if share is not None and share < NEARLY_ALL}
    if "content" not in differs:
        return True
    is_counting = bool((np.diff(early[0].column("index")[:64]) > 0).all())
    is_moved = is_unaugmented(loader) and not (loader.draws and shares["content"])
    return not (is_moved or "place" in differs or (is_counting and differs & {"origin", "scalars"}))


def identity_of(loader: Loader) -> Identity:
    @cache
    def has(column: str) -> bool:
        return bool(_is_known(_start(loader.passes, column)).mean() > 0.99)

    @cache
    def distinct(column: str) -> int:
        return len(unique(loader.first.column(column)[:_MOST_COMPARED]))

    is_stream = loader.built.is_stream
    lasts = is_stream or _index_lasts(loader)
    is_file = bool((loader.first.column("flags") & layout.FROM_FILE).all())
    if not is_stream and has("index") and lasts and ranks_share_a_dataset(loader):
        return _by("index", "index")
    if (
        has("origin")
        and (lasts or is_file)
        and 2 * distinct("origin") > distinct("index" if has("index") else "content")
    ):
        return _by("file" if is_file else "stored content", "origin")
    if is_stream and has("index"):
        return _by("key", "index")
    if has("place") and _place_lasts(loader):
        return _by("place", "place")
    if not loader.augments or is_unaugmented(loader):
        return _by("content", "content") if has("content") else Identity("nothing", _unique, False)
    if distinct("scalars") > NEARLY_ALL * min(loader.first.size, _MOST_COMPARED) / max(
        loader.built.workers, 1
    ):
        rounds = halves(loader)
        recurs = rounds is not None and recurrence(*rounds, "scalars") > 0.02
        return Identity("id or target", lambda p: p.column("scalars").astype(np.int64), recurs)
    if not is_stream and lasts:
        return Identity("index on its rank", _index_on_rank, is_exact=False)
    runs = _label_runs(loader.first)
    if (
        len(unique(runs))
        > NEARLY_ALL * len(runs) / max(loader.built.workers, 1)
        > distinct("scalars")
    ):
        return Identity("run of labels", _label_runs, is_exact=False)
    return _by("content", "content", is_exact=False)


def _place_lasts(loader: Loader) -> bool:
    """Whether places differ from indices at all, or the dataset is a stream over an indexed one."""
    positions = loader.first.column("place") & (1 << layout.POSITION_BITS) - 1
    return not np.array_equal(positions, loader.first.column("index"))


def _index_on_rank(each: Pass) -> Array:
    indices: Array = each.column("index") ^ each.rank << layout.POSITION_BITS
    return indices


def _unique(each: Pass) -> Array:
    return np.arange(each.size) + (id(each) << 16)


def workers_of(each: Pass) -> Array:
    batches = each.batches
    return np.repeat(batches["worker"], batches["size"])


def _label_runs(each: Pass) -> Array:
    """Where augmentation hides the samples, a worker's last few labels still show its place."""
    labels, workers = each.column("scalars").astype(np.int64), workers_of(each)
    runs = np.zeros(len(labels), np.int64)
    for worker in unique(workers):
        own = labels[workers == worker]
        mixed = np.zeros(len(own), np.int64)
        for back in range(_LABELS_IN_A_ROW):
            mixed = scrambled(mixed + np.roll(own, -back)).view(np.int64)
        runs[workers == worker] = mixed
    return runs
