"""What the iterable datasets share: epochs, ranks, workers and a shuffle buffer."""

from __future__ import annotations

import operator
import random
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import torch
from torch.utils.data import IterableDataset, get_worker_info

from pipecert.reference_impl.samplers._placement import Placed

Item = TypeVar("Item")


class SplitDataset(Placed, IterableDataset[dict[str, Any]]):
    """An iterable dataset that divides its work between ranks and DataLoader workers."""

    def __init__(self, *, rank: int | None, world_size: int | None, seed: int) -> None:
        Placed.__init__(self, rank, world_size)
        self.seed = operator.index(seed)
        # In shared memory, so that persistent workers see later epochs.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()

    @property
    def epoch(self) -> int:
        return int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch that the next iteration gives. Call it on every rank."""
        self._epoch.fill_(operator.index(epoch))

    def _generator(self, *purpose: object) -> random.Random:
        """A generator of its own for this seed, this epoch and `purpose`."""
        return random.Random(repr((self.seed, self.epoch, *purpose)))


def current_worker() -> tuple[int, int]:
    """This DataLoader worker's number, and how many there are."""
    info = get_worker_info()
    return (0, 1) if info is None else (info.id, info.num_workers)


def shuffled(items: Iterable[Item], buffer_size: int, generator: random.Random) -> Iterator[Item]:
    """Shuffle a stream, holding at most `buffer_size` items at a time."""
    buffer: list[Item] = []
    for item in items:
        buffer.append(item)
        if len(buffer) >= buffer_size:
            index = generator.randrange(len(buffer))
            buffer[index], buffer[-1] = buffer[-1], buffer[index]
            yield buffer.pop()
    generator.shuffle(buffer)
    yield from buffer
