"""Every rank draws its share of the samples from one seed."""

from tests.faults.sampler._parts import Epochs, chosen, deal

CAUGHT_BY = "sampler/ranks-differ"
SAYS = "drew the same indices"


def make_sampler(weights, rank, world_size, seed):
    return Epochs(lambda epoch: deal(chosen(weights, seed, epoch), 0, world_size))
