"""A generator with no length stops after one epoch."""

from tests.faults.sampler._parts import deal, shuffled

CAUGHT_BY = "sampler/true-length"
SAYS = "has no __len__"


def make_sampler(size, rank, world_size, seed):
    yield from deal(shuffled(size, seed), rank, world_size)
