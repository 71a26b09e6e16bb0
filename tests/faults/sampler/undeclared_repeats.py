"""Repeated augmentation, without the trait that says so."""

import numpy as np

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/covers-epoch"
SAYS = "repeats=3"


def make_sampler(size, rank, world_size, seed):
    def draw(epoch):
        return deal(np.repeat(shuffled(size, seed, epoch), 3), rank, world_size)

    return Epochs(draw)
