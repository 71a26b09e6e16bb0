"""The hook forgets to return the sampler."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/true-length"
SAYS = "holds no indices"


def make_sampler(size, rank, world_size, seed):
    Epochs(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
