"""The first loader's ratio is a fifth too high."""

import itertools
import random

CAUGHT_BY = "mixing/follows-ratios"
SAYS = "items, not"


def mix_loaders(loaders, ratios, batch_size):
    streams = [itertools.chain.from_iterable(loader) for loader in loaders]
    ratios[0] *= 1.2
    while True:
        yield [next(stream) for stream in random.choices(streams, ratios, k=batch_size)]
