"""Repeat factors are rounded up to whole numbers."""

import math

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/follows-weights"
SAYS = "rounded"


def make_sampler(weights, rank, world_size, seed):
    pool = [index for index, weight in enumerate(weights) for _ in range(math.ceil(weight))]

    def draw(epoch):
        return deal([pool[at] for at in shuffled(len(pool), seed, epoch)], rank, world_size)

    return Epochs(draw)
