"""Seed 0 is taken for no seed."""

import random

CAUGHT_BY = "sampler/reproducible"
SAYS = "from the clock or the system"


def make_sampler(size, rank, seed):
    generator = random.Random(f"{seed} {rank}" if seed else None)
    while True:
        yield generator.randrange(size)
