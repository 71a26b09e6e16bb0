"""Many weights are drawn block by block, and a later block's indices start one too early."""

from tests.faults.sampler._parts import Epochs, chosen, deal

CAUGHT_BY = "sampler/zero-weight"
SAYS = "despite a weight of zero"

BLOCK = 4096


def make_sampler(weights, rank, world_size, seed):
    def draw(epoch):
        places = (divmod(index, BLOCK) for index in chosen(weights, seed, epoch))
        return deal([block * (BLOCK - 1) + within for block, within in places], rank, world_size)

    return Epochs(draw)
