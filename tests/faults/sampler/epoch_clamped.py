"""The epoch picks from a table of seeds, and the last one serves ever after."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/epochs-differ"
SAYS = "in both epoch 100 and epoch 101"


def make_sampler(size, rank, world_size, seed):
    return Epochs(lambda epoch: deal(shuffled(size, seed, min(epoch, 11)), rank, world_size))
