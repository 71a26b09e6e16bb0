"""Batches of mapped records for one rank, reproducible from one seed."""

from __future__ import annotations

import hashlib
import itertools
import pickle
import random
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from pipecert.reference_impl.config.settings import setting
from pipecert.reference_impl.config.values import ConfigError
from pipecert.reference_impl.loaders.parcels import collate
from pipecert.reference_impl.mapper.choice import Mapper
from pipecert.reference_impl.samplers import EvalSampler, ShuffledSampler, WeightedSampler
from pipecert.reference_impl.trainers import refuse_second_split

Record = Mapping[str, Any]
Batch = list[dict[str, Any]]

_MOST_SKIPS = 100


class _Draw(int):
    """A record's index, as trainers and `pipecert watch` expect, with its augmentations' seed."""

    seed: str

    @classmethod
    def of(cls, index: int, seed: str) -> _Draw:
        draw = cls(index)
        draw.seed = seed
        return draw


class FreshRecords(Sequence[Record]):
    """Records that are built anew on every access, so a mapper needs no copy of them."""


def train_batches(
    records: Sequence[Record],
    mapper: Mapper,
    *,
    batch_size: int,
    weights: Sequence[float] | None = None,
    workers: int = 0,
    rank: int | None = None,
    world_size: int | None = None,
    seed: int = 0,
    group_by_aspect: bool = True,
    start: int = 0,
) -> Iterable[Batch]:
    """Endless lists of `batch_size // world_size` model inputs, from batch number `start` on.

    Records are shuffled, or drawn in proportion to `weights`. `seed` is the same on all ranks. It
    fixes the order and, through the global generators, each draw's augmentations, whatever the
    number of workers. Where `mapper` returns None, another record stands in.
    """
    if not len(records):
        raise ValueError("there are no records to train on")
    if weights is not None and len(weights) != len(records):
        raise ValueError(f"there are {len(weights)} weights for {len(records)} records")
    options: dict[str, Any] = {
        "endless": True,
        "seed": seed,
        "rank": rank,
        "world_size": world_size,
    }
    sampler = (
        ShuffledSampler(len(records), **options)
        if weights is None
        else WeightedSampler(weights, **options)
    )
    per_rank = batch_size_per_rank(batch_size, sampler.world_size)
    grouped = records if group_by_aspect else None
    batches = _TrainingDraws(sampler, sampler.world_size, grouped, per_rank, start)
    drawable = range(len(records)) if weights is None else np.flatnonzero(weights)
    return _loader(_Mapped(records, mapper, drawable), batches, workers)


def eval_batches(
    records: Sequence[Record],
    mapper: Mapper,
    *,
    batch_size: int = 1,
    workers: int = 0,
    rank: int | None = None,
    world_size: int | None = None,
) -> Iterable[Batch]:
    """This rank's share of the records, once and in order, in lists of up to `batch_size`."""
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}")
    batches = _EvalDraws(EvalSampler(len(records), rank=rank, world_size=world_size), batch_size)
    return _loader(_Mapped(records, mapper, None), batches, workers)


def batch_size_per_rank(batch_size: int, world_size: int) -> int:
    if batch_size < 1 or batch_size % world_size:
        raise ConfigError(
            f"{setting('batch_size')} is {batch_size}, which cannot be divided evenly "
            f"between {world_size} rank(s)"
        )
    return batch_size // world_size


def _loader(dataset: _Mapped, batches: Iterable[Any], workers: int) -> Iterable[Batch]:
    # Without a generator of its own, every pass would draw from the global one.
    return DataLoader(
        dataset,
        batch_sampler=batches,
        num_workers=workers,
        collate_fn=collate,
        generator=torch.Generator(),
    )


@dataclass(frozen=True)
class _EvalDraws:
    """Asks for the rank's share on each pass, since the process group may start late."""

    sampler: EvalSampler
    size: int

    def __len__(self) -> int:
        refuse_second_split(self, self.sampler.world_size, is_loader=True)
        return -(-len(self.sampler) // self.size)

    def __iter__(self) -> Iterator[list[_Draw]]:
        refuse_second_split(self, self.sampler.world_size, is_loader=True)
        draws = [_Draw.of(index, f"eval {index}") for index in self.sampler]
        return (draws[i : i + self.size] for i in range(0, len(draws), self.size))


@dataclass(frozen=True)
class _TrainingDraws:
    """Groups indices rather than mapped images, so no image waits in memory for its batch."""

    sampler: ShuffledSampler | WeightedSampler
    world_size: int
    grouped_records: Sequence[Record] | None
    size: int
    start: int

    def __iter__(self) -> Iterator[list[_Draw]]:
        refuse_second_split(self, self.sampler.world_size, is_loader=True)
        if self.sampler.world_size != self.world_size:
            raise RuntimeError(
                f"the loader was built for {self.world_size} rank(s), and now there are "
                f"{self.sampler.world_size}. Build it after the process group has started"
            )
        return itertools.islice(self._batches(), self.start, None)

    def _batches(self) -> Iterator[list[_Draw]]:
        waiting: dict[bool, list[_Draw]] = {}
        positions = itertools.count(self.sampler.rank, self.sampler.world_size)
        indices = iter(self.sampler)  # First, since this may take it to Lightning's epoch.
        seed, epoch = self.sampler.seed, self.sampler.epoch
        stream = f"{seed}/{epoch}" if epoch else seed
        for position, index in zip(positions, indices, strict=False):
            record = {} if self.grouped_records is None else self.grouped_records[index]
            is_wide = record.get("width", 0) > record.get("height", 0)
            waiting.setdefault(is_wide, []).append(_Draw.of(index, f"{stream} {position}"))
            if len(waiting[is_wide]) == self.size:
                yield waiting.pop(is_wide)


class _Mapped(Dataset[dict[str, Any]]):
    def __init__(self, records: Sequence[Record], mapper: Mapper, stand_ins: Any) -> None:
        from detectron2.utils.serialize import PicklableWrapper

        self._records = records
        self._mapper: Mapper = PicklableWrapper(mapper)  # Spawned workers can then take a lambda.
        self._stand_ins = stand_ins

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, draw: _Draw) -> dict[str, Any]:
        index = int(draw)
        with seeded(draw.seed):
            for _ in range(_MOST_SKIPS):
                record: Any = self._records[index]
                if not isinstance(self._records, FreshRecords):
                    record = pickle.loads(pickle.dumps(record))
                name = record.get("file_name")
                if (output := self._mapper(record)) is not None:
                    return output
                if self._stand_ins is None:
                    raise ValueError(f"the mapper skipped {name}, but validation needs every image")
                index = int(self._stand_ins[random.randrange(len(self._stand_ins))])
        raise ValueError(f"the mapper returned None {_MOST_SKIPS} times in a row, last for {name}")


@contextmanager
def seeded(text: str) -> Iterator[None]:
    """Seed the global generators, which augmentations read, and put them back afterwards."""
    seeds = struct.unpack("<3I", hashlib.blake2b(text.encode(), digest_size=12).digest())
    saved = random.getstate(), np.random.get_state(), torch.get_rng_state()
    random.seed(seeds[0])
    np.random.seed(seeds[1])
    torch.default_generator.manual_seed(seeds[2])
    try:
        yield
    finally:
        random.setstate(saved[0])
        np.random.set_state(saved[1])
        torch.set_rng_state(saved[2])
