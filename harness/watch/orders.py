"""Turn a watched loader into the `Recording` that the rules on order judge."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipecert.harness.checks.profiles import SLOT_ALPHA
from pipecert.harness.order import recording as order
from pipecert.harness.order.arrays import unique
from pipecert.harness.watch import sampling
from pipecert.harness.watch.identities import Identity, identity_of, workers_of
from pipecert.harness.watch.loaders import Loader, Round
from pipecert.harness.watch.processes import Pass
from pipecert.harness.watch.recorder import layout

BY_INDEX = Identity("index", lambda each: each.column("index"))


@dataclass
class Order:
    """One loader's order, read once for all the rules."""

    loader: Loader
    is_shortened: bool = False

    @cached_property
    def identity(self) -> Identity:
        return identity_of(self.loader)

    @cached_property
    def rounds(self) -> list[Round]:
        """Those in which all ranks took part. A crash leaves the last one without some."""
        complete = [each for each in self.loader.rounds if len(each) == len(self.loader.ranks)]
        return complete or [max(self.loader.rounds, key=len)]

    @cached_property
    def recording(self) -> order.Recording:
        found = self.recording_by(self.identity, self.rounds)
        return replace(
            found, repeats=sampling.repeats(self.loader, [p.samples for p in found.first])
        )

    @cached_property
    def draws_freely(self) -> bool:
        """Samples are meant to come again within an epoch, so others are meant not to come."""
        first = self.recording.first[0].samples
        is_repeating = self.recording.repeats > 1 or sampling.repeats_on_a_rank(self.loader, first)
        return is_repeating or sampling.is_weighted(self.loader)

    @cached_property
    def size(self) -> int | None:
        """Of the dataset that indices or places point into."""
        first = self.loader.first
        if not self.loader.built.is_stream:
            return first.dataset.length
        inner = [first.process.sources[number].length for number in self.loader.built.sources[1:]]
        return next(filter(None, inner), None) if self.loader.built.is_infinite else None

    @cached_property
    def _has_shards(self) -> bool:
        shards = self.loader.first.column("shard")
        return bool(shards.all()) and 4 * len(unique(shards)) <= len(shards)

    def recording_by(self, identity: Identity, rounds: list[Round]) -> order.Recording:
        epochs = [
            order.Epoch(number, [self._pass_of(each, identity) for each in by_rank.values()])
            for number, by_rank in enumerate(rounds)
        ]
        is_index = identity.name == "index"
        in_range = is_index and all(
            int(each.samples.max(initial=0)) < (self.size or 0) for e in epochs for each in e.ranks
        )
        return order.Recording(
            epochs,
            self.size,
            are_indices=in_range and (self.size or 0) < 10**8,
            workers=self.loader.built.workers,
            alpha=SLOT_ALPHA,
            nouns=("index", "indices") if in_range else ("sample", "samples"),
            name_of=str if in_range else _position if identity.name == "place" else _hash,
        )

    def _pass_of(self, each: Pass, identity: Identity) -> order.Pass:
        sizes = each.batches["size"].astype(np.int64)
        shards = each.column("shard").astype(np.int64) if self._has_shards else None
        return order.Pass(identity.of(each), each.is_whole, sizes, workers_of(each), shards)


def _position(place: int) -> str:
    return str(place & (1 << layout.POSITION_BITS) - 1)


def _hash(sample: int) -> str:
    return f"#{sample & 0xFFFFFF:06x}"
