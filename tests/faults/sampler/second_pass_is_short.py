"""A pass leaves its position at the last index, and only a new epoch resets it."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/true-length"
SAYS = "in a second pass"


class Sampler(Epochs):
    position = 0

    def set_epoch(self, epoch):
        if epoch != self.epoch:
            self.epoch, self.position = epoch, 0

    def __iter__(self):
        indices = self.draw(self.epoch)
        for position in range(self.position, len(indices)):
            self.position = position
            yield indices[position]


def make_sampler(size, rank, world_size, seed):
    return Sampler(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
