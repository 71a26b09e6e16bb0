"""The length is the dataset's, and not the rank's."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/true-length"
SAYS = "but drew"


class Sampler(Epochs):
    def __init__(self, draw, size):
        super().__init__(draw)
        self.size = size

    def __len__(self):
        return self.size


def make_sampler(size, rank, world_size, seed):
    return Sampler(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size), size)
