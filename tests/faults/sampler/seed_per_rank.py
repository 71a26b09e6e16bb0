"""Each rank takes its slice of a different shuffle."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/covers-epoch"
SAYS = "seed of its own"


def make_sampler(size, rank, world_size, seed):
    return Epochs(lambda epoch: deal(shuffled(size, seed + rank, epoch), rank, world_size))
