"""Drawing N of N without replacement takes every index once."""

import numpy as np

from tests.faults.sampler._parts import Epochs, deal

CAUGHT_BY = "sampler/follows-weights"
SAYS = "the weights do nothing"


def make_sampler(weights, rank, world_size, seed):
    def draw(epoch):
        times = np.random.default_rng([seed, epoch]).exponential(size=len(weights)) / weights
        return deal(times.argsort().tolist(), rank, world_size)

    return Epochs(draw)
