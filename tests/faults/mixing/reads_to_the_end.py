"""Tries to hold every item of an endless loader."""

import random

CAUGHT_BY = "mixing/full-batches"
SAYS = "read ahead"


def mix_loaders(loaders, ratios, batch_size):
    pools = [[item for batch in loader for item in batch] for loader in loaders]
    while True:
        yield [pool.pop() for pool in random.choices(pools, ratios, k=batch_size)]
