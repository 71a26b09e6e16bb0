"""Names a seed, and draws from the global generator."""

import itertools
import random

CAUGHT_BY = "mixing/follows-seed"
SAYS = "sampler_seeding"


def mix_loaders(loaders, ratios, batch_size, seed):
    streams = [itertools.chain.from_iterable(loader) for loader in loaders]
    while True:
        yield [next(stream) for stream in random.choices(streams, ratios, k=batch_size)]
