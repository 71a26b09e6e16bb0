"""Waiting times divide by the weight."""

import random

CAUGHT_BY = "sampler/zero-weight"
SAYS = "ZeroDivisionError"


def make_sampler(weights, rank, seed):
    generator = random.Random(f"{seed} {rank}")
    while True:
        yield min(range(len(weights)), key=lambda index: generator.expovariate(weights[index]))
