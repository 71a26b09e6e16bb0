"""Only the epoch seeds the shuffle."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/seeds-differ"
SAYS = "with both seed"


def make_sampler(size, rank, world_size, seed):
    return Epochs(lambda epoch: deal(shuffled(size, epoch), rank, world_size))
