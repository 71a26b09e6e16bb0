"""Each rank draws for itself from torch's global generator, with no set_epoch."""

import math

from torch.utils.data import WeightedRandomSampler

import pipecert

traits = pipecert.Traits(sampler_seeding="global_per_rank")


def make_sampler(weights, rank, world_size):
    return WeightedRandomSampler(weights, math.ceil(len(weights) / world_size))
