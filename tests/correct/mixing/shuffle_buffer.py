"""Each batch comes from one loader, and then all pass through a shuffle buffer."""

import itertools
import random


def mix_loaders(loaders, ratios, batch_size, seed):
    streams = [itertools.chain.from_iterable(loader) for loader in loaders]
    generator, buffer = random.Random(seed), []
    while True:
        while len(buffer) < 300:
            buffer += itertools.islice(generator.choices(streams, ratios)[0], batch_size)
        yield [buffer.pop(generator.randrange(len(buffer))) for _ in range(batch_size)]
