"""An endless stream repeats its first shuffle."""

import itertools

from tests.faults.sampler._parts import shuffled

CAUGHT_BY = "sampler/epochs-differ"
SAYS = "drew it all again"


def make_sampler(size, rank, world_size, seed):
    return itertools.islice(itertools.cycle(shuffled(size, seed)), rank, None, world_size)
