"""Ranks get unequal numbers of indices."""

from tests.faults.sampler._parts import Epochs, chosen

CAUGHT_BY = "sampler/equal-lengths"
SAYS = "DDP hangs"


def make_sampler(weights, rank, world_size, seed):
    return Epochs(lambda epoch: chosen(weights, seed, epoch)[rank::world_size])
