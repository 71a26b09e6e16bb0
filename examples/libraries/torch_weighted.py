"""torch's WeightedRandomSampler, one on each rank, at up to 2**24 + 1 weights."""

import math

from torch.utils.data import WeightedRandomSampler

import pipecert

traits = pipecert.Traits(sampler_seeding="global_per_rank", max_size=2**24 + 1)


def make_sampler(weights, world_size, rank):
    return WeightedRandomSampler(weights, math.ceil(len(weights) / world_size))
