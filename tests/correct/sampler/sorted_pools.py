"""A batch sampler that sorts pools by length, so a small dataset has the same batches always."""

from tests.faults.sampler._parts import Epochs, deal, shuffled


def make_sampler(size, rank, world_size, seed):
    def draw(epoch):
        order = shuffled(size, seed, epoch)
        pools = (sorted(order[start : start + 400]) for start in range(0, size, 400))
        batches = [pool[at : at + 4] for pool in pools for at in range(0, len(pool), 4)]
        return [batches[at] for at in deal(shuffled(len(batches), epoch, seed), rank, world_size)]

    return Epochs(draw)
