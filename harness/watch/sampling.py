"""What a loader's samplers set out to do, from their settings and from what they delivered."""

from __future__ import annotations

import math
import re

import numpy as np

from pipecert.harness.order.arrays import unique
from pipecert.harness.watch import events
from pipecert.harness.watch.loaders import Loader, Round
from pipecert.harness.watch.processes import Array

_WORLD = re.compile(r"world(_?size)?|(num_|n_?)?(replicas|processes|ranks|tasks|gpus|procs?)")
_WEIGHTS = re.compile(r"weight|balanc|repeat_?factor|frac_part|prob", re.IGNORECASE)
_REPEATS = re.compile(r"^RASampler|Repeat(ed)?Aug|^(num_|n_?)?(repeats|repetitions|reps)$")
_TORCHS = ("BatchSampler", "BatchSamplerShard", "SkipBatchSampler")
_MOST_REPEATS = 16


def batch_size(loader: Loader) -> int:
    return int(loader.first.batches["size"].max())


def padding(loader: Loader) -> int:
    """The most samples that may come twice, to fill the last batch of every rank."""
    return batch_size(loader) * len(loader.ranks) - 1


def tail(loader: Loader, size: int) -> int:
    """The most samples that `drop_last` may take. Buckets each have a tail of their own."""
    outermost = loader.built.samplers[0]
    is_bucketed = outermost.kind not in _TORCHS and batch_size(loader) > 1
    return max(padding(loader), min(8 * padding(loader), size // 4) * is_bucketed)


def dividers(loader: Loader) -> list[tuple[events.Sampler, int]]:
    """The samplers that deal samples among ranks, each with the number of ranks that it assumes."""
    worlds = (
        (part, max((int(v) for k, v in part.numbers.items() if _WORLD.fullmatch(k)), default=1))
        for part in loader.built.samplers
    )
    return [(part, world) for part, world in worlds if world > 1]


def is_divided_wrongly(loader: Loader) -> bool:
    return math.prod(world for _, world in dividers(loader)) not in (1, len(loader.ranks))


def is_weighted(loader: Loader) -> bool:
    """By the samplers' own settings, it draws with replacement or by weights."""
    return any(
        part.numbers.get("replacement") or any(map(_WEIGHTS.search, [part.kind, *part.tables]))
        for part in loader.built.samplers
        if not part.is_dataset
    )


def repeats_on_a_rank(loader: Loader, samples: Array) -> bool:
    """More than padding explains: it is drawn with replacement, oversampled, or infinite."""
    pads = any(part.kind == "BatchSamplerShard" for part in loader.built.samplers)
    allowed = (
        padding(loader) if pads or batch_size(loader) * 8 < len(samples) else len(loader.ranks) - 1
    )
    return len(samples) - len(unique(samples)) > allowed


def repeats(loader: Loader, streams: list[Array]) -> int:
    """With repeated augmentation, how many times in a row each sample is dealt to the ranks."""
    length = min(4096, *map(len, streams))
    dealt = np.stack([stream[:length] for stream in streams], axis=1).ravel()
    runs = np.diff(np.flatnonzero(np.diff(dealt)), prepend=-1)
    usual = int(np.bincount(runs).argmax()) if len(runs) > 1 else 1
    is_declared = any(
        _REPEATS.search(part.kind)
        or any(v > 1 for k, v in part.numbers.items() if _REPEATS.search(k))
        for part in loader.built.samplers
    )
    is_plain = all(not np.array_equal(streams[0][:length], other[:length]) for other in streams[1:])
    return usual if usual <= _MOST_REPEATS and (is_declared or is_plain) else 1


def is_asked_for_fewer(loader: Loader, by_rank: Round, size: int) -> bool:
    """Whether a whole pass that leaves much out was meant to, and is not divided once too often."""
    if is_divided_wrongly(loader):
        return False
    world, total = loader.first.world, sum(each.size for each in by_rank.values())
    slack = padding(loader) + len(by_rank)
    parts = round(size / max(total, 1))
    if world == 1 or parts < 2 or abs(total * parts - size) > slack * parts:
        return True
    if len({tuple(part.indices for part in p.loader.samplers) for p in by_rank.values()}) > 1:
        indices = np.concatenate([each.column("index") for each in by_rank.values()])
        is_strided = len(unique(indices % (parts * world))) <= world < len(indices) / 2
        return not is_strided and not dividers(loader)
    own = [
        part for part in loader.built.samplers if part.kind not in (*_TORCHS, "DistributedSampler")
    ]
    stated = [value for part in own for value in (*part.numbers.values(), *part.tables.values())]
    counts = [
        c for v in stated for c in (v, v * size, v * len(by_rank), v * (slack - len(by_rank) + 1))
    ]
    is_whole_world = len(by_rank) == world or not any(part.indices for part in own)
    is_stated = any(abs(count - total) <= min(slack, total // 4) for count in counts)
    return is_stated and (is_whole_world or total * world != size * len(by_rank))
