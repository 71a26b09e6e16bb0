"""The loaders are started anew for every batch."""

import itertools
import random

CAUGHT_BY = "mixing/keeps-items"
SAYS = "times"


def mix_loaders(loaders, ratios, batch_size):
    while True:
        streams = [itertools.chain.from_iterable(loader) for loader in loaders]
        yield [next(stream) for stream in random.choices(streams, ratios, k=batch_size)]
