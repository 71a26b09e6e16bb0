"""The shuffle is of the padded length."""

from tests.faults.sampler._parts import Epochs, shuffled

CAUGHT_BY = "sampler/true-length"
SAYS = "the dataset has only"


def make_sampler(size, rank, world_size, seed):
    padded = size + -size % world_size
    return Epochs(lambda epoch: shuffled(padded, seed, epoch)[rank::world_size])
