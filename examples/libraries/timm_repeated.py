"""timm's RepeatAugSampler. It takes no seed."""

from timm.data.distributed_sampler import RepeatAugSampler

import pipecert

traits = pipecert.Traits(repeats=3)


def make_sampler(size, rank, world_size):
    return RepeatAugSampler(range(size), world_size, rank, num_repeats=3)
