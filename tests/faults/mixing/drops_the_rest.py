"""Only the first item of each loader's batch is used."""

import random

CAUGHT_BY = "mixing/keeps-items"
SAYS = "is not among the first"


def mix_loaders(loaders, ratios, batch_size):
    iterators = [iter(loader) for loader in loaders]
    while True:
        yield [next(chosen)[0] for chosen in random.choices(iterators, ratios, k=batch_size)]
