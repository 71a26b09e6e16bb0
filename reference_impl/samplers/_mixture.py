"""A mixture of sources in constant memory: every position of the stream is computed on its own."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from pipecert.reference_impl.allocation import keep_freed_memory
from pipecert.reference_impl.samplers._draws import Indices, random_bits, stream_key
from pipecert.reference_impl.samplers._interleaving import Interleaving
from pipecert.reference_impl.samplers._permutations import permuted
from pipecert.reference_impl.samplers._placement import whole_number
from pipecert.reference_impl.samplers._resumable import ResumableSampler, padded_share, slices

# Beyond this, a float64 no longer tells which sample of a source is due.
MOST_SAMPLES = 2**48
# The last forks and walks of a block have few positions left, but take as many numpy calls.
_BLOCK = 2**15


class MixtureSampler(ResumableSampler):
    """Indices into sources of `sizes` laid end to end, in the proportions `shares`.

    Every prefix of the stream holds each source's share to within two samples. Within an epoch,
    no sample of a source comes again before all have come, and each such pass is shuffled anew.
    An epoch is `num_samples` indices over all ranks, padded to the same length on every rank, or
    never ends if `endless`. By default it is every sample once. Memory does not grow with `sizes`.
    """

    def __init__(
        self,
        sizes: Iterable[int],
        shares: Iterable[float] | None = None,
        num_samples: int | None = None,
        *,
        endless: bool = False,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if not isinstance(sizes, Iterable):
            raise TypeError(f"sizes must hold one number per source, as in [{sizes!r}]")
        given = _per_source("sizes", sizes)
        self.sizes = [whole_number(f"sizes[{i}]", size, 0) for i, size in enumerate(given)]
        total = sum(self.sizes)
        if not total:
            raise ValueError("sizes add up to zero, so there is nothing to draw")
        self._count = total if num_samples is None else whole_number("num_samples", num_samples, 1)
        if max(total, self._count) > MOST_SAMPLES:
            raise ValueError("the sum of sizes and num_samples each have a limit of 2**48")
        parts = self.sizes if shares is None else _whole_parts(shares, self.sizes)
        whole = sum(parts)
        self.shares = [part / whole for part in parts]
        rarest = min(filter(None, parts))
        if not endless and rarest * self._count < whole:
            warnings.warn(
                f"source {parts.index(rarest)} is due less than one of an epoch's {self._count} "
                "samples, so it may never be drawn; raise num_samples or pass endless=True",
                stacklevel=2,
            )
        self._mix_by(parts)
        self._sizes = np.array(self.sizes, np.uint64)
        self._starts = np.array([0, *itertools.accumulate(self.sizes)], np.uint64)
        super().__init__(None if endless else self._count, seed, rank, world_size)

    def _mix_by(self, parts: list[int]) -> None:
        self._interleaving, common = Interleaving(parts), math.gcd(*parts)
        # As text, since the parts can be longer than a JSON library's integers.
        self._ratio = ":".join(f"{part // common:x}" for part in parts)

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        return {**super().state_dict(consumed=consumed), "ratio": self._ratio}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        # [1, 2, 3] and [1 / 6, 1 / 3, 1 / 2] round to the same shares, but their streams differ.
        parts = [int(part, 16) for part in state.get("ratio", self._ratio).split(":")]
        whole = sum(parts)
        if [part / whole for part in parts] == self.shares:
            self._mix_by(parts)

    def _settings(self) -> dict[str, Any]:
        return {
            "kind": "mixture",
            "sizes": list(self.sizes),
            "shares": list(self.shares),
            "num_samples": self._count,
            "endless": self._length is None,
        }

    def _blocks(self, epoch: int, start: int) -> Iterator[list[int]]:
        rank, world_size = self._place()
        if self._length is None:
            parts = slices(start + rank, MOST_SAMPLES, world_size, _BLOCK)
        else:
            parts = padded_share(self._length, start, rank, world_size, _BLOCK)
        keep_freed_memory(4 << 20)
        for part in parts:
            yield self._indices(epoch, part).tolist()

    def _indices(self, epoch: int, part: slice) -> Indices:
        positions = np.arange(part.start, part.stop, part.step, dtype=np.uint64)
        sources, counts = self._interleaving.locate(stream_key(self.seed, epoch, 0), positions)
        sizes = self._sizes.take(sources)
        passes, places = np.divmod(counts, sizes)
        source_keys = random_bits(stream_key(self.seed, epoch, 1), sources.view(np.uint64))
        shuffled = permuted(places, sizes, random_bits(source_keys, passes))
        return (shuffled + self._starts.take(sources)).view(np.int64)


def _per_source(name: str, values: Any) -> list[Any]:
    given = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(given, Iterable) or isinstance(given, str | Mapping | set | frozenset):
        raise TypeError(f"{name} must hold one number per source, in order, not {values!r:.200}")
    return list(given)


def _whole_parts(shares: Any, sizes: list[int]) -> list[int]:
    """Whole numbers in the proportions of `shares`, taken as the decimals that they print as."""
    given = [one.item() if hasattr(one, "item") else one for one in _per_source("shares", shares)]
    if len(given) != len(sizes):
        raise ValueError(f"there must be one share per source: {len(given)} for {len(sizes)}")
    for source, (share, size) in enumerate(zip(given, sizes, strict=True)):
        if not (isinstance(share, Real) and 0 <= float(share) < math.inf):
            raise ValueError(f"shares must be finite and not negative, but one is {share!r}")
        if share and not size:
            raise ValueError(f"source {source} holds no sample, but its share is {share}")
    if not any(given):
        raise ValueError("all shares are zero, so there is nothing to draw")
    exact = [Fraction(repr(share) if isinstance(share, float) else share) for share in given]
    scale = math.lcm(*(share.denominator for share in exact))
    return [int(share * scale) for share in exact]
