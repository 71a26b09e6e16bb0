"""Each epoch shuffles the order that the last one left."""

import random

from tests.faults.sampler._parts import deal

CAUGHT_BY = "sampler/restarts-at-epoch"
SAYS = "carries over"


class Sampler:
    def __init__(self, size, rank, world_size, seed):
        self.order, self.place, self.seed = list(range(size)), (rank, world_size), seed

    def set_epoch(self, epoch):
        random.Random(f"{self.seed} {epoch}").shuffle(self.order)

    def __iter__(self):
        return iter(deal(self.order, *self.place))

    def __len__(self):
        return len(deal(self.order, *self.place))


def make_sampler(size, rank, world_size, seed):
    return Sampler(size, rank, world_size, seed)
