"""All loaders fill one pool, as in DensePose, so large batches crowd out small ones."""

import random

CAUGHT_BY = "mixing/follows-ratios"
SAYS = "not 50.0%"


def mix_loaders(loaders, ratios, batch_size):
    iterators, pool = [iter(loader) for loader in loaders], []
    while True:
        batch = []
        for iterator in random.choices(iterators, ratios, k=batch_size):
            pool = pool or next(iterator)
            batch.append(pool.pop(0))
        yield batch
