"""Padding takes one slice, which is too short for fewer indices than ranks."""

from tests.faults.sampler._parts import Epochs, shuffled

CAUGHT_BY = "sampler/equal-lengths"
SAYS = "DDP hangs"


def make_sampler(size, rank, world_size, seed):
    def draw(epoch):
        order = shuffled(size, seed, epoch)
        return (order + order[: -size % world_size])[rank::world_size]

    return Epochs(draw)
