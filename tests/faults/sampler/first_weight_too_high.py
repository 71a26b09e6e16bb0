"""The first weight is 10% too high."""

import numpy as np

CAUGHT_BY = "sampler/follows-weights"
SAYS = "index 0 got"


def make_sampler(weights, rank, seed):
    weights = np.array([weights[0] * 1.1, *weights[1:]])
    generator = np.random.default_rng([seed, rank])
    while True:
        yield from generator.choice(len(weights), 256, p=weights / weights.sum()).tolist()
