"""The remainder is cut off before the shuffle, so it is never trained on."""

from tests.faults.sampler._parts import Epochs, shuffled

CAUGHT_BY = "sampler/reaches-every-index"
SAYS = "never drawn"


def make_sampler(size, rank, world_size, seed):
    return Epochs(lambda epoch: shuffled(size - size % world_size, seed, epoch)[rank::world_size])
