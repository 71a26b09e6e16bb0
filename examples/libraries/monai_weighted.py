"""MONAI's DistributedWeightedRandomSampler."""

from monai.data import DistributedWeightedRandomSampler

import pipecert

traits = pipecert.Traits(sampler_seeding="global_per_rank")


def make_sampler(weights, rank, world_size, seed):
    return DistributedWeightedRandomSampler(
        range(len(weights)), weights, num_replicas=world_size, rank=rank, seed=seed
    )
