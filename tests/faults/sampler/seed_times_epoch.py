"""In epoch 0 the product is the same for every seed."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/seeds-differ"
SAYS = "cancelled out"


def make_sampler(size, rank, world_size, seed):
    return Epochs(lambda epoch: deal(shuffled(size, seed * epoch), rank, world_size))
