"""Each rank takes its slice of a different endless stream."""

import itertools

from tests.faults.sampler._parts import shuffled

CAUGHT_BY = "sampler/shares-shuffle"
SAYS = "one seed on all ranks"


def make_sampler(size, rank, world_size, seed):
    stream = (i for cycle in itertools.count() for i in shuffled(size, seed + rank, cycle))
    return itertools.islice(stream, rank, None, world_size)
