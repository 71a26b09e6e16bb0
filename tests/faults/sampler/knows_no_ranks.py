"""A plain sampler on several ranks, which a trait would explain."""

from tests.faults.sampler._parts import Epochs, shuffled

CAUGHT_BY = "sampler/ranks-differ"
SAYS = "single_process=True"


def make_sampler(size, seed):
    return Epochs(lambda epoch: shuffled(size, seed, epoch))
