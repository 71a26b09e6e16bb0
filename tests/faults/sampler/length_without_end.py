"""A sampler with a length never stops."""

import itertools

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/true-length"
SAYS = "was still going"


class Sampler(Epochs):
    def __iter__(self):
        for epoch in itertools.count():
            yield from self.draw(epoch)


def make_sampler(size, rank, world_size, seed):
    return Sampler(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
