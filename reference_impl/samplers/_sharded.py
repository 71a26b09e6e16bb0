"""Share any other sampler between ranks."""

from __future__ import annotations

import itertools
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pipecert.reference_impl.samplers._draws import stream_key
from pipecert.reference_impl.samplers._resumable import ResumableSampler, padded_share

_ROUNDS_PER_BLOCK = 256


class ShardedSampler(ResumableSampler):
    """Deals the indices of `sampler`, which knows nothing of ranks, to the ranks in turn.

    Every rank must see the same stream. So while `sampler` is read, the global generators and
    its own torch `generator` hold a state made from `seed` and the epoch; they are then put back
    as they were. Any other source of randomness must be alike on all ranks.
    """

    def __init__(
        self,
        sampler: Iterable[Any],
        *,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if isinstance(sampler, Iterator) or not isinstance(sampler, Iterable):
            raise TypeError(
                f"sampler must be iterable once per epoch, which a {type(sampler).__name__} is not"
            )
        if getattr(sampler, "num_replicas", 1) > 1:
            raise ValueError("sampler is already distributed; sharding it again would lose samples")
        super().__init__(_length_of(sampler), seed, rank, world_size)
        self.sampler = sampler

    def _prepare(self, epoch: int) -> _PrivateRandomness:
        randomness = _PrivateRandomness(stream_key(self.seed, epoch, 0), self.sampler)
        with randomness.in_use():
            if hasattr(self.sampler, "set_epoch"):
                self.sampler.set_epoch(epoch)
            self._length = _length_of(self.sampler)
        return randomness

    def _length_at(self, epoch: int) -> int | None:
        self._prepare(epoch)
        length = self._length
        self._prepare(self.epoch)
        return length

    def _move_to(self, epoch: int, position: int) -> None:
        super()._move_to(epoch, position)
        self._prepare(epoch)

    def _settings(self) -> dict[str, Any]:
        return {"kind": "sharded", "endless": self._length is None}

    def _blocks(self, epoch: int, start: int) -> Iterator[list[Any]]:
        rank, world_size = self._place()
        randomness = self._prepare(epoch)
        if self._length is None:
            yield from self._unsized_blocks(randomness, start)
            return
        with randomness.in_use():
            stream = list(self.sampler)
        self._length = len(stream)
        for part in padded_share(len(stream), min(start, len(stream)), rank, world_size):
            yield stream[part]

    def _unsized_blocks(self, randomness: _PrivateRandomness, start: int) -> Iterator[list[Any]]:
        rank, world_size = self._place()
        with randomness.in_use():
            stream = iter(self.sampler)
            beginning = list(itertools.islice(stream, world_size))
        stream = itertools.islice(itertools.chain(beginning, stream), start, None)
        while True:
            with randomness.in_use():
                block = list(itertools.islice(stream, _ROUNDS_PER_BLOCK * world_size))
            if not block:
                return
            block += itertools.islice(itertools.cycle(beginning), -len(block) % world_size)
            yield block[rank::world_size]


def _length_of(sampler: Any) -> int | None:
    try:
        return len(sampler)
    except (TypeError, NotImplementedError):
        return None


class _PrivateRandomness:
    """States for the generators that a sampler may read, swapped in only while it is read."""

    def __init__(self, key: int, sampler: object) -> None:
        # Three generators of one kind must not get one seed, or their draws would be related.
        self._generators: list[tuple[Callable[[], Any], Callable[[Any], object]]] = [
            (random.getstate, random.setstate),
            (np.random.get_state, np.random.set_state),
        ]
        self._states: list[Any] = [
            random.Random(key).getstate(),
            np.random.RandomState(key >> 32).get_state(),
        ]
        if (torch := sys.modules.get("torch")) is None:
            return
        own = getattr(sampler, "generator", None)
        is_separate = isinstance(own, torch.Generator) and own is not torch.default_generator
        for offset, generator in enumerate([torch.default_generator, *[own] * is_separate]):
            seeded = torch.Generator(generator.device).manual_seed((key + offset) % 2**63)
            self._generators.append((generator.get_state, generator.set_state))
            self._states.append(seeded.get_state())

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for number, (get_state, set_state) in enumerate(self._generators):
            outgoing = get_state()
            set_state(self._states[number])
            self._states[number] = outgoing
