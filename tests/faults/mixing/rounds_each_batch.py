"""Each loader's count per batch is rounded on its own, and always alike."""

import itertools

CAUGHT_BY = ["mixing/full-batches", "mixing/follows-ratios"]
SAYS = "round"


def mix_loaders(loaders, ratios, batch_size):
    streams = [itertools.chain.from_iterable(loader) for loader in loaders]
    counts = [round(batch_size * ratio / sum(ratios)) for ratio in ratios]
    while True:
        yield [next(s) for s, count in zip(streams, counts, strict=True) for _ in range(count)]
