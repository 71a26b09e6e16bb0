"""Rounding a uniform number halves the chance of the first and last index."""

import random

CAUGHT_BY = "sampler/even-shares"
SAYS = "mapped unevenly"


def make_sampler(size, rank, seed):
    generator = random.Random(f"{seed} {rank}")
    while True:
        yield round(generator.random() * (size - 1))
