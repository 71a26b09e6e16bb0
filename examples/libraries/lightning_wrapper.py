"""What Lightning's Trainer makes of a WeightedRandomSampler, after `seed_everything`."""

from lightning.fabric.utilities.distributed import DistributedSamplerWrapper
from torch.utils.data import WeightedRandomSampler

import pipecert

traits = pipecert.Traits(sampler_seeding="global_same")


def make_sampler(weights, rank, world_size, seed):
    sampler = WeightedRandomSampler(weights, len(weights))
    return DistributedSamplerWrapper(sampler, num_replicas=world_size, rank=rank, seed=seed)
