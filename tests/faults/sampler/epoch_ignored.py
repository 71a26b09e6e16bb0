"""set_epoch has no effect."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/epochs-differ"
SAYS = "in both epoch 0 and epoch 1"


def make_sampler(size, rank, world_size, seed):
    return Epochs(lambda epoch: deal(shuffled(size, seed), rank, world_size))
