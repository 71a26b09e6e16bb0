"""No loader gets less than a twentieth, whatever its ratio."""

import itertools
import random

CAUGHT_BY = "mixing/follows-ratios"
SAYS = "raised to a minimum"


def mix_loaders(loaders, ratios, batch_size):
    streams = [itertools.chain.from_iterable(loader) for loader in loaders]
    shares = [ratio and max(ratio / sum(ratios), 0.05) for ratio in ratios]
    while True:
        yield [next(stream) for stream in random.choices(streams, shares, k=batch_size)]
