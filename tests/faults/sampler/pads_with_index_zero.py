"""Padding uses index 0, whatever its weight."""

from tests.faults.sampler._parts import Epochs, chosen

CAUGHT_BY = "sampler/zero-weight"
SAYS = "index 0 was drawn"


def make_sampler(weights, rank, world_size, seed):
    padding = [0] * (-len(weights) % world_size)
    return Epochs(lambda epoch: (chosen(weights, seed, epoch) + padding)[rank::world_size])
