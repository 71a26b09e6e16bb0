"""Take batches from the team's loader, and tell which image each sample came from."""

from __future__ import annotations

import copy
import itertools
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, Self

import numpy as np

from pipecert.harness.checks.violations import HookError, Inconclusive, Violation
from pipecert.harness.drivers.batches import built_loader, set_epoch
from pipecert.harness.drivers.job import Job, P, Reader, T
from pipecert.harness.drivers.loaders import indices
from pipecert.harness.drivers.loaders.cases import HOOK, LoaderCase
from pipecert.harness.drivers.loaders.identity import Identifier
from pipecert.harness.drivers.loaders.inputs import Inputs, Staging, inputs_of
from pipecert.harness.drivers.loaders.looks import looks_of
from pipecert.harness.drivers.loaders.staging import Kept, staging_for
from pipecert.harness.images.formats import read_batch
from pipecert.harness.images.outputs import Output, first_change
from pipecert.harness.order.recording import Pass, Recording, joined

_ROOMY_ZOOM = 7
_IMAGES_PER_RANK = 16

# The pipelines that have turned out to need large images.
_NEED_ROOM: set[str] = set()
# By pipeline and `is_train`.
_STAGINGS: dict[tuple[str, bool], Staging] = {}


class LoaderReader(Reader):
    job: LoaderJob
    runs_on = True

    def __init__(self, job: LoaderJob, rank: int) -> None:
        case, self.given = job.case, pickle.loads(pickle.dumps(job.inputs.argument))
        names = "is_train", "batch_size", "workers", "seed", "world_size"
        settings = {name: getattr(case, name) for name in names}
        settings[job.inputs.source] = copy.copy(self.given)
        indices.watch()
        loader = built_loader(job.run, HOOK, rank=rank, **settings)
        super().__init__(job, rank, loader)
        self.is_single_epoch = isinstance(loader, Iterator | list | tuple)
        self._identify = Identifier(job.inputs)

    def set_epoch(self, epoch: int) -> None:
        if self.job.case.is_train:
            with self.run.inside(HOOK):
                self.has_set_epoch = set_epoch(self.source, epoch)
                parts = [getattr(self.source, name, None) for name in ("sampler", "dataset")]
                parts += [
                    self.source,
                    getattr(getattr(self.source, "batch_sampler", 0), "sampler", 0),
                ]
            if self.has_set_epoch and not any(hasattr(part, "set_epoch") for part in parts):
                self.job.warn("has set_epoch only on its batch_sampler, where Lightning calls none")

    def open(self) -> None:
        with self.run.inside(HOOK):
            self.iterator = None  # Ends its workers.
            indices.watch()
            self.iterator = iter(self.source)

    def take(self, count: int) -> Pass:
        samples: list[int] = []
        sizes, looks = [], []
        while len(samples) < count and (batch := self.next_batch()) is not None:
            redraws = (self._redraws(len(batch.outputs), place) for place in itertools.count())
            samples += map(self._identify, batch.outputs, batch.indices, redraws)
            sizes.append(len(batch.outputs))
            is_alike = self.job.case.shapes == "alike"
            looks += [looks_of(each.image, in_detail=is_alike) for each in batch.outputs]
        aspects = (
            {name: np.array([each[name] for each in looks]) for name in looks[0]} if looks else {}
        )
        ids, batch_sizes = np.array(samples, np.int64), np.array(sizes, np.int64)
        return Pass(ids, len(samples) < count, batch_sizes, looks=aspects)

    def _redraws(self, count: int, place: int) -> Iterator[Output]:
        for _ in range(8):
            with self.run.inside(HOOK):
                batch = indices.again(self.source, count, place)
            yield from () if batch is None else read_batch(batch, self.run.traits)

    def next_batch(self) -> Kept | None:
        indices.watch()
        with self.run.inside(HOOK):
            taken = list(itertools.islice(self.iterator, 1))
        if not taken:
            return None
        outputs = read_batch(taken[0], self.run.traits)
        return Kept(self.job.inputs, outputs, indices.delivered(len(outputs), self.job.case.images))


@dataclass
class LoaderJob(Job[LoaderCase]):
    hook = HOOK

    staging: Staging | None = None

    def reader(self, rank: int) -> LoaderReader:
        return LoaderReader(self, rank)

    def make_inputs(self) -> Inputs:
        target, is_train = self.run.pipeline.target, self.case.is_train
        if self.staging is None and (target, is_train) not in _STAGINGS:
            count = 24 if is_train else 4
            case = LoaderCase(count, 2, is_train=is_train)
            _STAGINGS[target, is_train] = staging_for(
                lambda each: LoaderJob(self.run, case, staging=each).kept(count)
            )
        staging = self.staging or _STAGINGS[target, is_train]
        return inputs_of(self.run, self.case, staging, _ROOMY_ZOOM if target in _NEED_ROOM else 1)

    def facts(self) -> dict[str, Any]:
        case = self.case
        return {"size": case.images, "workers": case.workers, "nouns": ("image", "images")}

    @property
    def most(self) -> int:
        if not self.case.is_train:
            return 3 * self.case.images + self.case.batch_size
        return self.case.images * self.run.traits.repeats // self.world_size + 5

    def roomy(self, world_size: int) -> Self:
        world_size = 1 if self.run.traits.single_process else world_size
        images = _IMAGES_PER_RANK * world_size
        return self.but(images=images, batch_size=world_size, world_size=world_size, workers=0)

    def on_ranks(
        self, function: Callable[Concatenate[Any, int, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        """On larger images if the hook needs them, as for a crop of a fixed size."""
        target = self.run.pipeline.target
        try:
            results = super().on_ranks(function, *args, **kwargs)
        except HookError as error:
            if target in _NEED_ROOM or not error.is_rejection:
                raise
            _NEED_ROOM.add(target)
            try:
                results = super().on_ranks(function, *args, **kwargs)
            except HookError:
                _NEED_ROOM.remove(target)
                raise error from error.error
        if target in _NEED_ROOM:
            self.warn("raises on some small images that it accepts at a larger size")
        return results

    def filled(self, epochs: Sequence[int] = (0,), most: int = 0) -> Recording:
        """As `record`, where there are images enough for every rank to get a batch."""
        recording = self.record(epochs, most)
        for rank, each in enumerate(recording.first):
            if not len(each) and not self.run.shape.names(HOOK, "batch_size"):
                raise Inconclusive(
                    f"{HOOK} has a batch size of its own, which these images cannot fill"
                )
            if not len(each):
                cause = "the loader filters out or drops images that have objects."
                raise Violation(f"rank {rank} got no batch at all", cause=cause)
        return recording

    def is_built_anew(self) -> bool:
        """Whether even a single process has one epoch only, so that a trainer builds another."""
        alone = self.roomy(1).filled([0, 1])
        first, last = alone.first[0], alone.epochs[-1].ranks[0]
        is_fixed = not alone.has_set_epoch and (first.equals(last) or not len(last))
        return first.ended and (len(alone.epochs) == 1 or (is_fixed and self.is_seeded))

    def draws(self, count: int) -> Recording:
        """From one loader, or from one for each seed where it is built anew."""
        if count <= 4 * self.case.images or not self.is_built_anew():
            return super().draws(count)
        seeds = range(self.seed, self.seed + 2 * count // self.case.images)
        ranks = zip(*(self.but(seed=seed).filled().first for seed in seeds), strict=True)
        return self.recording([0], [([joined(passes)], False) for passes in ranks])

    def kept(self, count: int) -> Kept:
        """The first `count` outputs of the first rank. In training, over several epochs."""
        return self.on_ranks(_keep, count)[0]


def _keep(job: LoaderJob, rank: int, count: int) -> Kept:
    reader, kept = job.start(rank), Kept(job.inputs, [], [])
    for epoch in itertools.count() if job.case.is_train else (0,):
        if epoch and reader.is_single_epoch:
            reader = job.but(seed=job.seed + epoch).start(rank)
        assert isinstance(reader, LoaderReader)
        before = len(kept.outputs)
        reader.begin(epoch)
        while len(kept.outputs) < count and (batch := reader.next_batch()):
            kept.outputs += batch.outputs
            kept.indices += batch.indices
        kept.change = kept.change or first_change(job.inputs.argument, reader.given, "records")
        if not before < len(kept.outputs) < count:
            break
    return kept
