"""The inputs of the sampler suite."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Self, TypeVar

from hypothesis import strategies as st
from msgspec.structs import replace

from pipecert.harness.checks.declaring import Case, Natural, Positive, Ranks, Weight, brief
from pipecert.harness.contract.pipeline import Shape
from pipecert.harness.drivers.job import is_alone

TRAIN, EVAL = "make_sampler", "make_eval_sampler"

# Enough draws from enough indices that no two shuffles agree by chance.
DRAWS_PER_RANK = 32
_LEAST_ROOMY_SIZE = 64
# Padding may fill up a batch on every rank.
PADDING_PER_RANK = 127
# Samplers often work in blocks of a few hundred or a few thousand indices.
_SEVERAL_BLOCKS = 9600
# Batch samplers often sort pools of up to 100 batches, and one pool gives the same batches.
SEVERAL_POOLS = 30_000


class SamplerCase(Case):
    """A training sampler's arguments. It gets `weights` if there are any, else `size`."""

    size: Positive
    weights: list[Weight] | None = None
    world_size: Ranks = 1
    seed: Natural = 0

    @property
    def kind(self) -> str:
        return "size" if self.weights is None else "weights"

    def arguments(self) -> dict[str, Any]:
        """Both keys, so that a hook that names both needs no defaults."""
        if self.weights is None:
            return {"weights": None, "size": self.size}
        return {"weights": list(self.weights), "size": None}

    def grown(self, drops_last: int) -> Self:
        """Repeated until as much is left as there was, once each rank has dropped so many."""
        times = 1 + -(-drops_last * self.world_size // self.size)
        return replace(self, size=self.size * times, weights=self.weights and self.weights * times)

    def describe(self) -> str:
        given = f"size {self.size}"
        if self.weights is not None:
            given = f"weights [{', '.join(f'{weight:g}' for weight in self.weights)}]"
            given = given if len(given) <= 80 else f"{self.size} {brief(given, 70)}"
        return f"{given}   world_size {self.world_size}   seed {self.seed}"

    def validate(self) -> None:
        if self.weights is not None and (len(self.weights) != self.size or not any(self.weights)):
            raise ValueError("it needs `size` weights, and one above zero")

    def fits(self, shape: Shape) -> bool:
        return shape.names(TRAIN, self.kind) and self == on_its_ranks(shape, TRAIN, self)

    def excuses(self) -> list[str]:
        return ["refuses_empty_ranks"] if self.size < self.world_size else []


class SharesCase(SamplerCase):
    """`resolution` is the smallest error in a weight that must not go unnoticed."""

    resolution: float = 0.5


class ResumeCase(SamplerCase):
    """A run that stops in `epoch`, `stop` of the way through a rank's indices, or `at_end`."""

    epoch: Natural = 0
    stop: float = 0.0
    at_end: bool = False

    def describe(self) -> str:
        return f"{super().describe()}   epoch {self.epoch}"


class WorkersCase(SamplerCase):
    start_method: Literal["fork", "spawn"] = "fork"

    def describe(self) -> str:
        return f"{super().describe()}   2 workers started by {self.start_method}"


class LargeCase(Case):
    """Too large to list: no weights, all alike, or zero but for the first, middle and last."""

    size: Positive
    weights: Literal["none", "equal", "sparse"] = "none"
    world_size: Ranks = 2

    def describe(self) -> str:
        weights = {"none": "", "equal": "   all weights 1", "sparse": "   3 weights above zero"}
        return f"size {self.size:,}{weights[self.weights]}   world_size {self.world_size}"

    def fits(self, shape: Shape) -> bool:
        kind = "size" if self.weights == "none" else "weights"
        is_wanted = shape.names(TRAIN, kind) and self.size <= (shape.traits.max_size or 0)
        return is_wanted and self == on_its_ranks(shape, TRAIN, self)


class EvalCase(Case):
    size: Positive
    world_size: Ranks = 1

    def fits(self, shape: Shape) -> bool:
        return self == on_its_ranks(shape, EVAL, self)

    def excuses(self) -> list[str]:
        return ["refuses_empty_ranks"] if self.size < self.world_size else []

    def smaller(self) -> Iterator[Self]:
        if self.size > 1:
            yield replace(self, size=self.size // 2)


CaseT = TypeVar("CaseT", bound=Case)


def weighted(weights: Iterable[float], world_size: int = 1, seed: int = 0) -> SamplerCase:
    values = [float(weight) for weight in weights]
    return SamplerCase(len(values), values, world_size, seed)


def roomy(kind: str, world_size: int, seed: int = 0, extra: int = 0) -> SamplerCase:
    """A case in which two streams are alike only if something makes them so."""
    size = max(DRAWS_PER_RANK * world_size, _LEAST_ROOMY_SIZE) + extra
    if kind == "size":
        return SamplerCase(size, None, world_size, seed)
    return weighted(itertools.islice(itertools.cycle([1.5, 1, 0.75]), size), world_size, seed)


def kinds(shape: Shape) -> list[str]:
    return [kind for kind in ("size", "weights") if shape.names(TRAIN, kind)]


def on_its_ranks(shape: Shape, hook: str, case: CaseT) -> CaseT:
    return replace(case, world_size=1) if is_alone(shape, hook) else case


def fitting(shape: Shape, cases: Iterable[CaseT]) -> list[CaseT]:
    return [case for case in cases if on_its_ranks(shape, TRAIN, case).fits(shape)]


def _world_sizes(shape: Shape, hook: str = TRAIN, least: int = 1) -> st.SearchStrategy[int]:
    # Each size of a real group costs that many processes.
    sizes = range(1, 9) if shape.names(hook, "rank") else (1, 2, 3, 4, 8)
    return st.sampled_from([size for size in sizes if size >= least])


_SEEDS = st.integers(0, 9999)
_SIZES = st.integers(1, 40)
_WHOLE_WEIGHTS = (1, 2, 3, 9)
_WEIGHTS = (*_WHOLE_WEIGHTS, 0.5, 0.25, 1.5)


@functools.cache
def _weight_lists(choices: Sequence[float]) -> st.SearchStrategy[list[float]]:
    # With one weight of at least 1, a sampler that rounds repeat factors has no empty epoch.
    lists = st.lists(st.sampled_from(choices), min_size=1, max_size=17)
    return lists.map(lambda weights: weights if max(weights) >= 1 else [*weights, 1])


def sized_cases(shape: Shape) -> st.SearchStrategy[SamplerCase]:
    return st.builds(SamplerCase, _SIZES, st.none(), _world_sizes(shape), _SEEDS)


def small_cases(
    shape: Shape, weights: Sequence[float] = _WEIGHTS
) -> st.SearchStrategy[SamplerCase]:
    of_kind = {
        "size": sized_cases(shape),
        "weights": st.builds(weighted, _weight_lists(weights), _world_sizes(shape), _SEEDS),
    }
    return st.one_of([of_kind[kind] for kind in kinds(shape)])


def whole_weight_cases(shape: Shape) -> st.SearchStrategy[SamplerCase]:
    """Cases in which even a sampler that rounds its weights knows its length in advance."""
    return small_cases(shape, _WHOLE_WEIGHTS)


def edge_cases(shape: Shape) -> list[SamplerCase]:
    """One index, fewer than ranks, one per rank, and one more or less than an even split."""
    edges = [(1, 1), (1, 2), (2, 2), (3, 2), (4, 3), (5, 3), (1, 8), (3, 8), (8, 8), (15, 8)]
    cases = [SamplerCase(size, None, ranks) for size, ranks in edges]
    cases += [weighted([2, *[1] * (size - 1)], ranks) for size, ranks in edges]
    return fitting(shape, cases)


def coverage_cases(shape: Shape) -> list[SamplerCase]:
    """The larger ones tell overlap from padding."""
    edges = [case for case in edge_cases(shape) if case.weights is None]
    larger = [(600, 1), (601, 2), (301, 8), (_SEVERAL_BLOCKS + 1, 2)]
    return [*edges, *(SamplerCase(size, None, ranks) for size, ranks in larger)]


def reach_cases(shape: Shape) -> list[SamplerCase]:
    sized = [SamplerCase(7, None, 3), SamplerCase(300, None, 2)]
    return fitting(shape, [*sized, weighted([1, 2, 0.5, 1, 1], 3), weighted([1, 0.5] * 150, 2)])


def zero_weight_cases(shape: Shape) -> st.SearchStrategy[SamplerCase]:
    lists = _weight_lists((0, 1, 0, 3, 0.5)).map(lambda some: some if 0 in some else [0, *some])
    return st.builds(weighted, lists, _world_sizes(shape), _SEEDS)


_ONE_IN_EIGHT = [*[0] * 7, 3] * (_SEVERAL_BLOCKS // 16)
ZERO_WEIGHT_CASES = (
    weighted([0, 1]),
    weighted([1, 0]),
    weighted([0, 2, 0, 1, 0], 2),
    weighted([4, 0, 0, 0], 2),
    weighted([0, 1, 1, 0], 3),
    weighted([0, 0, 9], 8),
    # So many zeros that a small floor under the weights shows.
    weighted([*[0] * 400, 4, *[0] * 400]),
    # Here a draw that is off by one, by a block, or by a long run of zeros lands on a zero.
    weighted([*_ONE_IN_EIGHT, *[0] * 799, *_ONE_IN_EIGHT], 2),
)


def _unpadded_ranks(kind: str, world_size: int, seed: int = 0) -> SamplerCase:
    """Whole batches of the usual sizes on every rank, since padding copies other ranks."""
    return roomy(kind, world_size, seed, extra=(128 - DRAWS_PER_RANK) * world_size)


def ranks_cases(shape: Shape) -> st.SearchStrategy[SamplerCase]:
    ranks = _world_sizes(shape, least=2)
    return st.builds(_unpadded_ranks, st.sampled_from(kinds(shape)), ranks, _SEEDS)


def ranks_pinned(shape: Shape) -> list[SamplerCase]:
    return list(itertools.starmap(_unpadded_ranks, itertools.product(kinds(shape), (2, 8))))


def roomy_cases(shape: Shape) -> st.SearchStrategy[SamplerCase]:
    ranks = _world_sizes(shape)
    return st.builds(roomy, st.sampled_from(kinds(shape)), ranks, _SEEDS, st.integers(0, 7))


def roomy_pinned(shape: Shape) -> list[SamplerCase]:
    """Seed 0 is mistaken for no seed, and cancels whatever it is multiplied by."""
    combinations = itertools.product(kinds(shape), (1, 2), (0, 1))
    return [roomy(kind, ranks, seed) for kind, ranks, seed in combinations]


def _shares_case(
    weights: Sequence[float], world_size: int, seed: int = 0, resolution: float = 0.5
) -> SharesCase:
    return SharesCase(len(weights), list(map(float, weights)), world_size, seed, resolution)


def _unpadded(weights: list[int], world_size: int, seed: int) -> SharesCase:
    """Make the count and the sum multiples of the ranks: at this size padding would skew shares."""
    weights = [*weights, *[1] * (-len(weights) % world_size)]
    weights[weights.index(max(weights))] += -sum(weights) % world_size
    return _shares_case(weights, world_size, seed)


def shares_cases(shape: Shape) -> st.SearchStrategy[SharesCase]:
    lists = st.lists(st.sampled_from([1, 2, 3, 6]), min_size=1, max_size=6)
    return st.builds(_unpadded, lists.map(lambda rest: [9, *rest]), _world_sizes(shape), _SEEDS)


SHARES_CASES = (
    _shares_case([97, 1, 1, 1], 2, resolution=1),
    _shares_case([9, 1, 1, 1], 2),
    _shares_case([1, 1, 7, 9, 2, 1], 3),
    _shares_case([*[1] * 14, 13, 13], 8),
    _shares_case([0.6, 1.45, 0.95], 1, resolution=0.1),
    _shares_case([7, 4, 5, 6, 4, 7], 1, resolution=0.1),
    _shares_case([12, 8, 9, 11], 2, resolution=0.1),
    _shares_case([*[0.25] * 120, 40, *[2.5] * 12], 1, resolution=0.1),
)

EVEN_SHARES_CASES = (
    SharesCase(3, None, 1, resolution=0.25),
    SharesCase(8, None, 2, resolution=0.25),
)


def _resume_case(case: SamplerCase, epoch: int, stop: float) -> ResumeCase:
    return ResumeCase(case.size, case.weights, case.world_size, case.seed, epoch, stop)


def resume_cases(shape: Shape) -> st.SearchStrategy[ResumeCase]:
    stops = st.sampled_from([0.0, 0.3, 0.5, 0.8, 1.0])
    return st.builds(_resume_case, roomy_cases(shape), st.integers(0, 2), stops)


def resume_pinned(shape: Shape) -> list[ResumeCase]:
    places = (1, 1, 0, 0.0), (2, 1, 2, 0.5), (3, 1, 1, 1.0), (1, 1500, 0, 0.9)
    cases = [
        _resume_case(roomy(kind, ranks, seed=1, extra=extra), epoch, stop)
        for kind in kinds(shape)
        for ranks, extra, epoch, stop in places
    ]
    return [*cases, *(replace(case, at_end=True) for case in cases if case.world_size > 1)]


def workers_cases(shape: Shape) -> list[WorkersCase]:
    cases = [roomy(kind, 2, extra=64) for kind in kinds(shape)]
    forked = [WorkersCase(case.size, case.weights, 2) for case in cases]
    return [*forked, replace(forked[0], start_method="spawn")]


def large_cases(shape: Shape) -> list[LargeCase]:
    most = shape.traits.max_size or 1
    return fitting(
        shape,
        (
            LargeCase(size, weights)
            for size in sorted({min(2**16 + 1, most), most})
            for weights in ("sparse", "equal", "none")
        ),
    )


def eval_cases(shape: Shape) -> st.SearchStrategy[EvalCase]:
    return st.builds(EvalCase, _SIZES, _world_sizes(shape, EVAL))


# Sizes and ranks whose float bounds miss a whole number: size / ranks * ranks falls below or
# above the size, and so do size * (1 / ranks) * ranks and a sum of equal steps.
_INEXACT_SPLITS = [(61, 7), (29, 7), (7, 3), (6, 5), (8, 6), (7, 6)]


def eval_pinned(shape: Shape) -> list[EvalCase]:
    edges = [(1, 1), (1, 2), (3, 2), (2, 3), (5, 4), (7, 8), (8, 8), (9, 8), (1001, 3)]
    if shape.names(EVAL, "rank"):
        edges += _INEXACT_SPLITS
    edges += [(shape.traits.max_size, 3)] if shape.traits.max_size else []
    return [EvalCase(size, ranks) for size, ranks in edges]
