"""The hook takes no seed and promises none; each rank shuffles everything for itself."""

import numpy as np


def make_sampler(size, rank):
    generator = np.random.default_rng()
    while True:
        yield from generator.permutation(size)
