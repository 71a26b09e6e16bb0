"""The indices are floats."""

import numpy as np

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/true-length"
SAYS = "which is not an index"


def make_sampler(size, rank, world_size, seed):
    return Epochs(lambda epoch: np.float32(deal(shuffled(size, seed, epoch), rank, world_size)))
