"""The buffer of choices is never refilled."""

import itertools
import random

CAUGHT_BY = "mixing/full-batches"
SAYS = "ended after 100 batches"


def mix_loaders(loaders, ratios, batch_size):
    streams = [itertools.chain.from_iterable(loader) for loader in loaders]
    choices = iter(random.choices(streams, ratios, k=100 * batch_size))
    while chosen := list(itertools.islice(choices, batch_size)):
        yield [next(stream) for stream in chosen]
