"""What every driver has in common: a job on some ranks, each read as a trainer would."""

from __future__ import annotations

import copy
import dataclasses
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Concatenate, Generic, ParamSpec, Self, TypeVar

import msgspec

from pipecert.harness.checks.declaring import CaseT
from pipecert.harness.checks.run import Run
from pipecert.harness.contract.pipeline import Shape
from pipecert.harness.order.recording import Epoch, Pass, Recording, joined
from pipecert.harness.processes.ranks import on_every_rank, on_ranks_apart, seed_as_trainer

P = ParamSpec("P")
T = TypeVar("T")


def is_iterable(value: object) -> bool:
    can_loop = isinstance(value, Iterable) or hasattr(value, "__getitem__")
    return can_loop and not isinstance(value, str | bytes | Mapping)


def is_told_of_ranks(shape: Shape, hook: str) -> bool:
    return shape.names(hook, "rank") or shape.names(hook, "world_size")


def is_alone(shape: Shape, hook: str) -> bool:
    """`single_process` may be meant for the loader only, so a hook that names ranks gets them."""
    return shape.traits.single_process and not is_told_of_ranks(shape, hook)


class Reader(ABC):
    """What the hook returned on one rank. It validates what it reads, and judges no order."""

    has_set_epoch = False
    # It cannot be gone through again: a trainer would build another.
    is_single_epoch = False
    # A pass may be infinite, and epochs are then only stretches of it.
    runs_on = False
    # False where a whole pass has been read before its first sample is handed over.
    can_stop = True
    # Its state is right only after a multiple of so many samples.
    stride = 1

    def __init__(self, job: Job[Any], rank: int, source: Any) -> None:
        self.job, self.run, self.rank, self.source = job, job.run, rank, source
        self.iterator: Any = None

    @abstractmethod
    def set_epoch(self, epoch: int) -> None: ...

    @abstractmethod
    def open(self) -> None:
        """Start a pass, and leave its `iterator`."""

    @abstractmethod
    def take(self, count: int) -> Pass:
        """The next `count` samples, rounded up to whole batches, or fewer at the end."""

    def begin(self, epoch: int) -> None:
        self.set_epoch(epoch)
        self.open()

    def rest(self, most: int) -> Pass:
        """The rest of the pass, or `most` samples of one that seems infinite."""
        return self.take(most)

    def stated_length(self) -> tuple[int, ...]:
        with self.run.inside(self.job.hook):
            try:
                return (len(self.source),)
            except (TypeError, NotImplementedError):
                return ()

    def lots(self, at_least: int) -> Iterator[Pass]:
        """The draws from epoch 0 on, in lots of whole epochs. It ends if they dry up."""
        epochs, ended = itertools.count(), True
        while True:
            parts: list[Pass] = []
            count = 0
            while len(parts) < at_least and count < at_least:
                if ended:
                    self.begin(next(epochs))
                parts.append(self.rest(at_least))
                ended, count = parts[-1].ended, count + len(parts[-1])
            if not len(lot := joined(parts)):
                return
            yield lot


@dataclasses.dataclass
class Job(ABC, Generic[CaseT]):
    """A hook with the arguments of one case. A driver is a subclass of this and of `Reader`."""

    hook: ClassVar[str]
    # Whether a seed must give the very same order, in a fresh process and after a restart too.
    promises_order: ClassVar[bool] = True

    run: Run
    case: CaseT
    alpha: float = Recording.alpha
    inputs: Any = None

    @abstractmethod
    def reader(self, rank: int) -> Reader:
        """Call the hook."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """The fields of a `Recording` that follow from the case."""

    @property
    @abstractmethod
    def most(self) -> int:
        """How many samples of a rank's pass to read, where it does not end by itself."""

    def make_inputs(self) -> Any:
        """Write the files that all ranks read. What this returns is their `inputs`."""
        return None

    def roomy(self, world_size: int) -> Self:
        """A like job on so many ranks, each with enough samples that none agree by chance."""
        return self.but(world_size=world_size)

    @property
    def world_size(self) -> int:
        return getattr(self.case, "world_size", 1)

    @property
    def seed(self) -> int:
        return getattr(self.case, "seed", 0)

    @property
    def is_seeded(self) -> bool:
        return self.run.shape.names(self.hook, "seed") or self.run.traits.sampler_seeding != "seed"

    def but(self, **changes: object) -> Self:
        return dataclasses.replace(self, case=msgspec.structs.replace(self.case, **changes))

    def under(self, **traits: Any) -> Self:
        """The job as it would be with other traits."""
        run = copy.copy(self.run)
        run.traits = dataclasses.replace(run.traits, **traits)
        return dataclasses.replace(self, run=run)

    def warn(self, phrase: str | None) -> None:
        if phrase:
            self.run.warn(f"{self.hook} {phrase}.")

    def start(self, rank: int, global_seed: int | None = None) -> Reader:
        """On a rank: seed the global RNGs as a trainer would, and call the hook."""
        seed_as_trainer(self.run, self.seed if global_seed is None else global_seed, rank)
        return self.reader(rank)

    def on_ranks(
        self, function: Callable[Concatenate[Any, int, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        """`function(job, rank, ...)` on every rank. It is defined at module level."""
        call: tuple[Any, ...] = [self._for_ranks()], function, args, kwargs
        ranks: list[list[T]] = on_every_rank(self.run, self.hook, self.world_size, _on, *call)
        return [result for (result,) in ranks]

    def _for_ranks(self) -> Self:
        inputs = self.make_inputs()
        return dataclasses.replace(self, run=None, inputs=inputs)  # type: ignore[arg-type]

    def record(
        self, epochs: Sequence[int] = (0,), most: int = 0, *, global_seed: int | None = None
    ) -> Recording:
        """Call the hook once per rank, and go through `epochs`."""
        return self.recording(epochs, self.on_ranks(_read, epochs, most, global_seed))

    def recording(self, epochs: Sequence[int], ranks: list[tuple[list[Pass], bool]]) -> Recording:
        by_epoch = zip(*(passes for passes, _ in ranks), strict=False)
        return Recording(
            list(map(Epoch, epochs, by_epoch)),
            repeats=self.run.traits.repeats,
            drops_last=self.run.traits.drops_last,
            has_set_epoch=all(has_set_epoch for _, has_set_epoch in ranks),
            alpha=self.alpha,
            **self.facts(),
        )

    def judge(self, rule: Callable[..., object], epochs: Sequence[int], *others: Self) -> None:
        """Apply a rule that compares streams to the recordings of this job and of `others`."""
        rule(*(job.record(epochs) for job in (self, *others)))

    def draws(self, count: int) -> Recording:
        """At least `count` draws over all ranks, from as many epochs as that takes."""
        return self.recording([0], self.on_ranks(_draw, -(-count // self.world_size)))


def record_apart(*jobs: Job[Any]) -> list[Recording]:
    """Epoch 0 of jobs of one hook and size, on ranks that do not share an interpreter."""
    first, sent = jobs[0], [job._for_ranks() for job in jobs]
    ranks = on_ranks_apart(
        first.run, first.hook, first.world_size, _on, sent, _read, ([0], 0, None), {}
    )
    return [job.recording([0], [rank[at] for rank in ranks]) for at, job in enumerate(jobs)]


def _on(
    run: Run,
    rank: int,
    _world_size: int,
    jobs: list[Job[Any]],
    function: Callable[..., T],
    args: Sequence[Any],
    kwargs: dict[str, Any],
) -> list[T]:
    return [function(dataclasses.replace(job, run=run), rank, *args, **kwargs) for job in jobs]


def _read(
    job: Job[Any], rank: int, epochs: Sequence[int], most: int, global_seed: int | None
) -> tuple[list[Pass], bool]:
    reader, passes = job.start(rank, global_seed), []
    for epoch in epochs:
        reader.begin(epoch)
        before = reader.stated_length()
        each = reader.rest((most or job.most) * (len(epochs) if reader.runs_on else 1))
        passes.append(dataclasses.replace(each, stated_lengths=before + reader.stated_length()))
        if reader.is_single_epoch or (reader.runs_on and not each.ended):
            break
    return passes, reader.has_set_epoch


def _draw(job: Job[Any], rank: int, count: int) -> tuple[list[Pass], bool]:
    reader = job.start(rank)
    return [next(reader.lots(count), None) or reader.take(0)], reader.has_set_epoch
