"""Squeezing a rank's only index leaves nothing to iterate."""

import numpy as np

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/true-length"
SAYS = "raised TypeError"


def make_sampler(size, rank, world_size, seed):
    def draw(epoch):
        return np.array(deal(shuffled(size, seed, epoch), rank, world_size)).squeeze().tolist()

    return Epochs(draw)
