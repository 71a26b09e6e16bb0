"""Batches of mapped records for one rank, reproducible from one seed."""

from __future__ import annotations

import itertools
import pickle
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

Record = Mapping[str, Any]
Batch = list[dict[str, Any]]
Mapper = Callable[[Any], dict[str, Any]]

# A record's index, and the seed of its augmentations.
_Draw = tuple[int, int]


def train_batches(
    records: Sequence[Record],
    mapper: Mapper,
    *,
    batch_size: int,
    workers: int = 0,
    rank: int = 0,
    world_size: int = 1,
    seed: int = 0,
    group_by_aspect: bool = True,
) -> Iterable[Batch]:
    """Endless batches of `batch_size // world_size` model inputs."""
    if batch_size < 1 or batch_size % world_size:
        raise ValueError(f"batch size {batch_size} is not a multiple of {world_size} ranks")

    def batches() -> Iterator[list[_Draw]]:
        rng = np.random.default_rng(seed)
        stream = (int(i) for _ in itertools.count() for i in rng.permutation(len(records)))
        draws = ((i, (seed * 7919 + n) % 2**32) for n, i in enumerate(stream))
        mine = itertools.islice(draws, rank, None, world_size)
        while True:
            yield list(itertools.islice(mine, batch_size // world_size))

    return DataLoader(
        _Mapped(records, mapper), batch_sampler=batches(), num_workers=workers, collate_fn=list
    )


def eval_batches(
    records: Sequence[Record],
    mapper: Mapper,
    *,
    batch_size: int = 1,
    workers: int = 0,
    rank: int = 0,
    world_size: int = 1,
) -> Iterable[Batch]:
    """This rank's share of the records, once and in order."""
    draws = [(i, i) for i in range(rank, len(records), world_size)]
    batches = [draws[i : i + batch_size] for i in range(0, len(draws), batch_size)]
    return DataLoader(
        _Mapped(records, mapper), batch_sampler=batches, num_workers=workers, collate_fn=list
    )


class _Mapped(Dataset[dict[str, Any]]):
    def __init__(self, records: Sequence[Record], mapper: Mapper) -> None:
        self._records = records
        self._mapper = mapper

    def __getitem__(self, draw: _Draw) -> dict[str, Any]:
        index, seed = draw
        with _seeded(seed):
            return self._mapper(pickle.loads(pickle.dumps(self._records[index])))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    saved = random.getstate(), np.random.get_state(), torch.get_rng_state()
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        random.setstate(saved[0])
        np.random.set_state(saved[1])
        torch.set_rng_state(saved[2])
