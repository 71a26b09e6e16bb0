"""The dataset is shuffled in blocks, and a short last block is forgotten."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/covers-epoch"
SAYS = "not drawn on any rank"

BLOCK = 4096


def make_sampler(size, rank, world_size, seed):
    def draw(epoch):
        order = [
            block * BLOCK + index
            for block in range(max(size // BLOCK, 1))
            for index in shuffled(min(size, BLOCK), seed, epoch, block)
        ]
        return deal(order, rank, world_size)

    return Epochs(draw)
