"""The inputs of `make_shard_loader`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Self

import msgspec
from hypothesis import strategies as st

from pipecert.harness.checks.declaring import Case, Natural, NonEmpty, Positive, Ranks, Workers
from pipecert.harness.contract.pipeline import Shape
from pipecert.harness.drivers.shards.factors import BAD_FACTORS, GOOD_FACTORS, objection, parsed
from pipecert.harness.drivers.shards.files import source_name

HOOK = "make_shard_loader"


class ShardCase(Case):
    """`shards[s]` holds the number of samples in each shard of source s."""

    shards: NonEmpty[NonEmpty[Positive]]
    is_train: bool = True
    resampled: bool = True
    factors: str | None = None
    workers: Workers = 0
    world_size: Ranks = 1
    seed: Natural = 0
    spawn: bool = False

    def describe(self) -> str:
        sources = [
            f"source {source_name(source)}: {len(sizes)} shards of {sizes[0]}"
            if len(sizes) > len(set(sizes)) == 1
            else f"source {source_name(source)}: shards of {', '.join(map(str, sizes))}"
            for source, sizes in enumerate(self.shards)
        ]
        return (
            f"{'   '.join(sources)}\n"
            f"is_train={self.is_train}   resampled={self.resampled}   "
            f"factors={parsed(self.factors)}   workers={self.workers}"
            f"{' (spawned)' if self.spawn else ''}   "
            f"world_size={self.world_size}   seed={self.seed}"
        )

    def fits(self, shape: Shape) -> bool:
        """A hook is not blamed for what it is not told."""
        is_usual = {
            "is_train": self.is_train,
            "resampled": self.resampled,
            "factors": self.factors is None,
            "workers": not self.workers,
        }
        return all(usual or shape.names(HOOK, name) for name, usual in is_usual.items())

    def excuses(self) -> list[str]:
        readers = self.world_size * max(1, self.workers)
        return ["refuses_empty_ranks"] if sum(map(len, self.shards)) < readers else []

    def but(self, **changes: object) -> Self:
        return msgspec.structs.replace(self, **changes)


def fitting(*cases: ShardCase) -> Callable[[Shape], list[ShardCase]]:
    return lambda shape: [case for case in cases if case.fits(shape)]


def in_one_pass(*cases: ShardCase) -> Callable[[Shape], list[ShardCase]]:
    """Without resampling. A hook that cannot be told so gets them too: it may never resample."""
    return lambda shape: fitting(
        *(case.but(resampled=not shape.names(HOOK, "resampled")) for case in cases)
    )(shape)


def naming(*arguments: str) -> Callable[[Shape], bool]:
    return lambda shape: all(shape.names(HOOK, argument) for argument in arguments)


def drawn_validations(shape: Shape) -> st.SearchStrategy[ShardCase]:
    source = st.lists(st.integers(1, 5), min_size=1, max_size=4)
    factors = [None, *GOOD_FACTORS, *BAD_FACTORS] if shape.names(HOOK, "factors") else [None]
    return st.builds(
        ShardCase,
        st.lists(source, min_size=1, max_size=3),
        st.just(False),
        st.booleans() if shape.names(HOOK, "resampled") else st.just(True),
        st.sampled_from(factors),
        st.just(0),
        st.integers(1, 3),
        st.integers(0, 99),
    )


def edge_validations(shape: Shape) -> list[ShardCase]:
    plain = ShardCase([[3, 1, 2], [5, 2]], is_train=False, resampled=not naming("resampled")(shape))
    return fitting(
        plain,
        plain.but(factors="2::1"),
        plain.but(factors="0::3", resampled=True),
        plain.but(factors="-1"),
        plain.but(resampled=True, world_size=2),
        plain.but(shards=[[1]], world_size=3),
        plain.but(workers=2, world_size=2),
        plain.but(shards=[[3]], workers=2),
        # 61 / 7 * 7 falls short of 61.
        *[plain.but(shards=[[1] * 61], world_size=7)] * shape.names(HOOK, "rank"),
    )(shape)


def bad_settings(shape: Shape) -> Iterator[ShardCase]:
    cases = [ShardCase([[2, 2], [2, 2]], factors=factors) for factors in BAD_FACTORS]
    cases += [cases[0].but(factors=factors, resampled=False) for factors in ("2::1", "1::1")]
    cases.append(ShardCase([[2], [2], [2]], factors="3::-1::3"))
    for case in fitting(*cases)(shape):
        assert objection(case.resampled, case.factors, len(case.shards))
        yield case


def share_cases(shape: Shape) -> list[ShardCase]:
    """Shares that lie far from those of every usual mistake, and even ones from many shards."""
    cases = [
        ShardCase([[3] * 12, [3] * 2], factors="0.5::1"),
        ShardCase([[3] * 5, [3] * 5], factors="1::4", seed=1),
        ShardCase([[3] * 4, [3] * 4], world_size=2, seed=6),
        ShardCase([[3] * 4, [3] * 2, [3] * 4], factors="1::0::1.5", world_size=2, seed=2),
    ]
    if shape.traits.factor_meaning == "multiplier":
        cases.append(ShardCase([[1] * 64, [1] * 32], factors="1::2", seed=5))
        cases.append(ShardCase([[3] * 12, [3] * 3], seed=3))
        cases.append(ShardCase([[2] * 6, [8] * 6], factors="2::1", seed=4))
    else:
        cases.append(ShardCase([[1] * 64, [1] * 32], factors="2::2", seed=5))
    return fitting(*cases)(shape)


# Every worker of every rank gets a multiple of 48 samples, which the usual batch sizes divide.
ONE_PASS = [
    ShardCase([[10, 7, 19], [1, 11]], resampled=False),
    ShardCase([[12] * 5, [12] * 3], resampled=False, world_size=2, seed=1),
    ShardCase([[24] * 5, [24] * 3], resampled=False, world_size=2, workers=2),
    # More than the usual shuffle buffer of 1,000 holds.
    ShardCase([[96] * 11], resampled=False),
]
# So many shards that two independent draws from them cannot look alike.
MANY = ShardCase([[6] * 128])
ORDERED = ShardCase([[3] * 16], resampled=False)
# Long shards keep their order behind a shuffle buffer.
LONG = ShardCase([[48] * 16], resampled=False)
# These do so behind the usual buffer of 1,000.
LONGER = ShardCase([[192] * 24], resampled=False)
