"""Which rank of how many a sampler serves."""

from __future__ import annotations

import operator
import os
import sys
from typing import Any


def whole_number(name: str, value: Any, least: int) -> int:
    """`value` as a plain int, be it Python's, numpy's or torch's."""
    try:
        if isinstance(value, bool):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


class Placed:
    """A rank and a world size: as given, else the process group's, else torchrun's, else 0 of 1."""

    def __init__(self, rank: int | None, world_size: int | None) -> None:
        is_open = rank is None and world_size is None
        self._placement = _from_group() if is_open else _completed(rank, world_size)

    def _place(self) -> tuple[int, int]:
        # Lightning starts the group after the sampler is built, so keep looking for one.
        self._placement = self._placement or _from_group()
        return self._placement or _from_environment()

    @property
    def rank(self) -> int:
        return self._place()[0]

    @property
    def world_size(self) -> int:
        return self._place()[1]

    @property
    def num_replicas(self) -> int:
        """The world size, as torch's `DistributedSampler` calls it."""
        return self.world_size

    def __getstate__(self) -> dict[str, Any]:
        self._place()  # A spawned DataLoader worker has no group to ask.
        return self.__dict__


def _completed(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if world_size is None:
        world_size = (_from_group() or _from_environment())[1]
    if rank is None:
        rank, found = (0, 1) if world_size == 1 else _from_group() or _from_environment()
        if found != whole_number("world_size", world_size, 1):
            raise ValueError(f"world_size={world_size} needs a rank: the job has {found} rank(s)")
    return _checked(rank, world_size)


def _from_group() -> tuple[int, int] | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return distributed.get_rank(), distributed.get_world_size()


def _from_environment() -> tuple[int, int]:
    rank, world_size = os.environ.get("RANK"), os.environ.get("WORLD_SIZE")
    if not rank or not world_size:
        return 0, 1
    if not (rank.isdecimal() and world_size.isdecimal()):
        raise ValueError(f"RANK={rank!r} and WORLD_SIZE={world_size!r} must be whole numbers")
    return _checked(int(rank), int(world_size))


def _checked(rank: int, world_size: int) -> tuple[int, int]:
    rank, world_size = whole_number("rank", rank, 0), whole_number("world_size", world_size, 1)
    if rank >= world_size:
        raise ValueError(f"rank {rank} is out of range: world_size is {world_size}")
    return rank, world_size
