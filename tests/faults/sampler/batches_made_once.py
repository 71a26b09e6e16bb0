"""A batch sampler shuffles its batches, and never their members."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/epochs-differ"
SAYS = "the batches are made once"


def make_sampler(size, rank, world_size, seed):
    order = shuffled(size, seed)
    batches = [order[start : start + 4] for start in range(0, size, 4)]

    def draw(epoch):
        return [batches[at] for at in deal(shuffled(len(batches), seed, epoch), rank, world_size)]

    return Epochs(draw)
