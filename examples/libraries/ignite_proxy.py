"""What ignite's `auto_dataloader` makes of a WeightedRandomSampler."""

from ignite.distributed import DistributedProxySampler
from torch.utils.data import WeightedRandomSampler

import pipecert

traits = pipecert.Traits(sampler_seeding="global_per_rank")


def make_sampler(weights, rank, world_size):
    return DistributedProxySampler(WeightedRandomSampler(weights, len(weights)), world_size, rank)
