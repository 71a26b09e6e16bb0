"""The stride is missing, so ranks are one stream at different offsets."""

import itertools

from tests.faults.sampler._parts import shuffled

CAUGHT_BY = "sampler/ranks-differ"
SAYS = "drew the same indices"


def make_sampler(size, rank, seed):
    stream = (index for cycle in itertools.count() for index in shuffled(size, seed, cycle))
    return itertools.islice(stream, rank, None)
