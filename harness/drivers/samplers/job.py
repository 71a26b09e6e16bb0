"""One rank's sampler, driven as a trainer would drive it, with every index validated."""

from __future__ import annotations

import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from pipecert.harness.checks.declaring import brief
from pipecert.harness.checks.violations import Violation
from pipecert.harness.drivers.job import Job, Reader, is_alone, is_iterable
from pipecert.harness.drivers.samplers import cases
from pipecert.harness.drivers.samplers.cases import EVAL, TRAIN, EvalCase, SamplerCase
from pipecert.harness.order.recording import Pass, joined

# A length beyond this, and far beyond the dataset's, is a way of saying "infinite".
_LONGEST_EPOCH = 200_000

# The time limit applies to each piece of this many indices.
_PIECE = 2**18

NOUNS = "index", "indices"


def _set_epoch_of(sampler: object) -> Callable[[int], object] | None:
    """A trainer calls it on the sampler inside a BatchSampler, which does not pass it on."""
    is_wrapper = any("BatchSampler" in kind.__name__ for kind in type(sampler).__mro__)
    parts = sampler, getattr(sampler, "sampler", None) if is_wrapper else None
    return next(filter(callable, (getattr(part, "set_epoch", None) for part in parts)), None)


def _is_batch(item: object) -> bool:
    """A tuple is none: it is usually an index with a size or a seed."""
    return isinstance(item, list | range) or getattr(item, "ndim", 0) == 1


class SamplerReader(Reader):
    def __init__(self, job: Job[Any], rank: int, **arguments: object) -> None:
        sampler = job.run.call(job.hook, rank=rank, world_size=job.world_size, **arguments)
        if not is_iterable(sampler):
            raise Violation(
                f"{job.hook} returned {brief(repr(sampler), 80)}, which holds no indices",
                cause="the hook must return the sampler itself, or another iterable of indices.",
            )
        super().__init__(job, rank, sampler)
        self._set_epoch = _set_epoch_of(sampler) if job.hook == TRAIN else None
        self.has_set_epoch = self._set_epoch is not None
        self.size: int = job.case.size
        self.is_infinite, self._length, self._taken = False, 0, 0
        # Old iterators are kept: closing one may close a generator that the next one shares.
        self._iterators: list[Iterator[Any]] = []

    def set_epoch(self, epoch: int) -> None:
        if self._set_epoch is not None:
            with self.run.inside(TRAIN):
                self._set_epoch(epoch)

    def open(self) -> None:
        with self.run.inside(self.job.hook):
            self.iterator = iter(self.source)
        self._iterators.append(self.iterator)
        (self._length,), self._taken = self.stated_length() or (-1,), 0
        self.is_infinite = not 0 <= self._length <= _LONGEST_EPOCH + 100 * self.size
        self.runs_on = self.is_infinite and not self.has_set_epoch

    def take(self, count: int) -> Pass:
        pieces, ended = [], False
        while count > 0 and not ended:
            wanted = min(_PIECE, count)
            with self.run.inside(self.job.hook):
                items = self._next_items(wanted)
            pieces.append(piece := self.checked(items))
            self._taken += len(piece)
            count, ended = count - len(piece), len(piece) < wanted
        if ended and self._length < 0 and self.job.hook == TRAIN:
            raise Violation(
                f"rank {self.rank}'s sampler has no __len__, yet ended after {self._taken} indices",
                cause="a sampler without __len__ must be infinite. Give a finite one a length.",
            )
        return dataclasses.replace(joined(pieces or [self.checked([])]), ended=ended)

    def _next_items(self, count: int) -> list[Any]:
        """So many indices, or the batches that hold them."""
        items: list[Any] = []
        for item in itertools.islice(self.iterator, count):
            if not _is_batch(item):
                return [*items, item, *itertools.islice(self.iterator, count - 1)]
            items.append(list(item))  # The sampler may fill the same list again.
            count -= len(item)
            if count <= 0 or not len(item):
                break
        return items

    def rest(self, most: int) -> Pass:
        if self.is_infinite or self.job.hook == EVAL:
            return self.take(most)
        rest = self.take(4 * (self._length + self.size) + 1000)
        if not rest.ended and rest.batch_sizes is not None:  # Its length counts batches.
            rest = joined([rest, self.take(4 * self._length * int(rest.batch_sizes.max()))])
        if not rest.ended:
            raise Violation(
                f"rank {self.rank}'s sampler has length {self._length}, but was still going after "
                f"{len(rest):,} indices",
                cause="a loop over an epoch would never end. An infinite sampler has no __len__.",
            )
        return rest

    def checked(self, items: list[Any]) -> Pass:
        indices, sizes = [], None
        if items and all(map(_is_batch, items)):
            sizes = np.array(list(map(len, items)), np.int64)
            if not sizes.all():
                cause = "what is left over is yielded even where nothing is."
                raise Violation(f"rank {self.rank} drew an empty batch", cause=cause)
            items = list(itertools.chain.from_iterable(items))
        try:
            for item in items:
                indices.append(operator.index(item))
        except TypeError:
            raise Violation(
                f"rank {self.rank} drew {brief(repr(item), 80)}, which is not an index",
                cause="a sampler yields whole numbers, or lists of them. Leave out anything else "
                "in the hook.",
            ) from None
        if indices and not (min(indices) >= 0 and max(indices) < self.size):
            stray = next(index for index in indices if not 0 <= index < self.size)
            raise Violation(
                f"rank {self.rank} drew index {stray}, but the dataset has only 0 to "
                f"{self.size - 1}",
                cause="an offset, a padding value or a rounded position is used as an index.",
            )
        return Pass(np.array(indices, np.int64), batch_sizes=sizes)


class SamplerJob(Job[SamplerCase]):
    hook = TRAIN

    def reader(self, rank: int) -> SamplerReader:
        return SamplerReader(self, rank, **self.case.arguments(), seed=self.seed)

    def facts(self) -> dict[str, Any]:
        return {"size": self.case.size, "nouns": NOUNS}

    @property
    def most(self) -> int:
        return cases.DRAWS_PER_RANK

    def roomy(self, world_size: int) -> Self:
        world_size = 1 if is_alone(self.run.shape, TRAIN) else world_size
        case = cases.roomy(self.case.kind, world_size, self.seed)
        return type(self)(self.run, case.grown(self.run.traits.drops_last))


class EvalJob(Job[EvalCase]):
    hook = EVAL
    promises_order = False

    def reader(self, rank: int) -> SamplerReader:
        return SamplerReader(self, rank, size=self.case.size)

    def facts(self) -> dict[str, Any]:
        return {"size": self.case.size, "nouns": NOUNS}

    @property
    def most(self) -> int:
        return self.case.size + 1000
