"""The last weight is 10% too low, in a hook that takes no seed."""

import numpy as np

CAUGHT_BY = "sampler/follows-weights"
SAYS = "the weights are changed"


def make_sampler(weights, rank):
    weights = np.array([*weights[:-1], weights[-1] * 0.9])
    generator = np.random.default_rng(rank)
    while True:
        yield from generator.choice(len(weights), 256, p=weights / weights.sum()).tolist()
