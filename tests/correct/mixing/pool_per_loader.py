"""Independent draws from the global generator, with a pool for each loader."""

import random


def mix_loaders(loaders, ratios, batch_size):
    iterators = [iter(loader) for loader in loaders]
    pools = [next(iterator) for iterator in iterators]
    while True:
        batch = []
        for index in random.choices(range(len(loaders)), ratios, k=batch_size):
            pools[index] = pools[index] or next(iterators[index])
            batch.append(pools[index].pop())
        yield batch
