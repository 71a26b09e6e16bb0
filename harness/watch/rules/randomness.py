"""Workers and epochs draw their own random numbers, as told by the states of their RNGs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.watch.events import Draws
from pipecert.harness.watch.identities import agreement, halves, is_unaugmented
from pipecert.harness.watch.loaders import Loader
from pipecert.harness.watch.recorder import layout
from pipecert.harness.watch.rules.declaring import loader_rule
from pipecert.harness.watch.run import WatchedRun

_GLOBAL = ("random", "numpy.random", "torch")
_MOST_EPOCHS = 16


@loader_rule("workers and epochs draw their own random numbers", "training")
def own_randomness(run: WatchedRun, loader: Loader) -> str | None:
    """No RNG that augmentation draws from starts in the same state in two workers of a rank, or in
    every epoch. That holds for the global RNGs, and for those that the dataset holds or makes.
    Ranks that draw the same numbers for different samples are a warning, as are triplets that draw
    one member twice."""
    names = _augmenting(loader)
    if not names:
        raise NoEvidence("nothing is augmented at random")
    pairs = list(_worker_pairs(loader))
    for name in names:
        for where, first, second in pairs:
            if _echo(first, second, name):
                raise Violation(
                    f"{where} draw from {_called(name)} in the same state",
                    cause="`worker_init_fn` or the dataset seeds it alike in every worker."
                    if name in _GLOBAL or name in first.reseeded
                    else "each worker gets a copy of this RNG. Seed it in `worker_init_fn` from "
                    "get_worker_info().seed, or draw from torch's global one.",
                )
        _require_new_epochs(loader, name)
    if not pairs and len(loader.rounds) < 2:
        raise NoEvidence("there is only one epoch, and no rank has two workers")
    draws = [next(iter(each.draws.values()), None) for each in loader.rounds[0].values()][:2]
    if (
        len(draws) > 1
        and draws[0]
        and draws[1]
        and any(_echo(draws[0], draws[1], n) for n in names)
    ):
        return "draws the same random numbers on different ranks. Add the rank to the seed"
    twinned = loader.first.column("flags") & layout.TWINNED != 0
    if 0.01 < twinned.mean() < 0.9:
        return (
            f"gives triplets, and {twinned.sum():,} of {len(twinned):,} hold one member twice. An "
            "anchor may be drawn as its own positive or negative"
        )
    return None


def _called(name: str) -> str:
    return f"the global RNG of `{name}`" if name in _GLOBAL else f"the RNG `{name}`"


def _augmenting(loader: Loader) -> list[str]:
    """The RNGs that change stored samples. Others shuffle a stream, or generate the data."""
    seen = [draws for each in loader.passes[:64] for draws in each.draws.values()]
    names = list(dict.fromkeys(name for draws in seen for name in draws.starts))
    reseeded = {name for draws in seen for name in draws.reseeded}
    if not loader.built.is_stream:
        is_stored = bool(loader.first.column("origin").all())
        return [name for name in names if is_stored or name not in reseeded]
    if is_unaugmented(loader):
        return []
    names = [n for n in names if any(len(set(d.starts.get(n, ())) - {0}) > 2 for d in seen)]
    is_alone = len(names) == 1 and len(loader.rounds) > 1
    return [n for n in names if is_alone or n in _GLOBAL or re.search("(?i)aug|transform|map", n)]


def _worker_pairs(loader: Loader) -> Iterator[tuple[str, Draws, Draws]]:
    for epoch, by_rank in enumerate(loader.rounds[:2]):
        for rank, each in itertools.islice(by_rank.items(), 4):
            for (one, first), (other, second) in itertools.pairwise(sorted(each.draws.items())):
                yield f"in epoch {epoch}, workers {one} and {other} of rank {rank}", first, second


def _echo(first: Draws, second: Draws, name: str) -> bool:
    one, other = ([state for state in d.starts.get(name, ()) if state] for d in (first, second))
    if name not in first.reseeded:
        return bool(one and other) and one[0] == other[0]
    # Seeds that follow from the sample and the epoch may meet now and then.
    same = [a == b for a, b in zip(one, other, strict=False)]
    return len(same) > 1 and sum(same) > 0.75 * len(same)


def _require_new_epochs(loader: Loader, name: str) -> None:
    rank = loader.ranks[0]
    passes = [by_rank[rank] for by_rank in loader.rounds[-_MOST_EPOCHS:] if rank in by_rank]
    # A pass that resumes is no new epoch, and may get its workers' seeds back.
    draws = [each.draws[min(each.draws)] for each in passes if each.draws and not each.is_resumed]
    # A script may seed at the end of each epoch, so that the first one differs.
    pairs = list(itertools.pairwise(draws[len(draws) > 2 :]))
    if pairs and all(_echo(first, second, name) for first, second in pairs):
        is_copied = name not in _GLOBAL and name not in draws[0].reseeded and loader.built.workers
        raise Violation(
            f"{len(pairs) + 1} epochs in a row draw from {_called(name)} in the same state",
            cause="each epoch's workers get a new copy of this RNG, which never advances in the "
            "rank itself."
            if is_copied
            else "it is seeded alike in every epoch, in the loop or in `worker_init_fn`. Start "
            "from "
            "get_worker_info().seed, or add the epoch.",
        )
    rounds = halves(loader)
    if rounds and draws and name in draws[0].reseeded and agreement(*rounds, "content") == 1:
        raise Violation(
            f"{_called(name)} is seeded for each sample, which comes out the same in every epoch",
            cause="its seed follows from the sample alone. Add the epoch to it.",
        )
