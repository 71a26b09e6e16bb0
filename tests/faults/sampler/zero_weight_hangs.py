"""Rejection sampling never accepts an index of weight zero."""

import random

CAUGHT_BY = "sampler/zero-weight"
SAYS = "hung"
OPTIONS = {"timeout": 1}


def make_sampler(weights, rank, seed):
    generator = random.Random(f"{seed} {rank}")
    while True:
        index = generator.randrange(len(weights))
        while generator.random() * max(weights) >= weights[index]:
            pass
        yield index
