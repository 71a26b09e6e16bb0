"""Every rank goes through the whole dataset in an order of its own."""

from tests.faults.sampler._parts import Epochs, shuffled

CAUGHT_BY = "sampler/covers-epoch"
SAYS = "far more than padding"


def make_sampler(size, rank, seed):
    return Epochs(lambda epoch: shuffled(size, seed, epoch, rank))
