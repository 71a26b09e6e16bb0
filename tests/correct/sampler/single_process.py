"""torch's plain samplers, for one GPU or for a trainer that divides them."""

import torch
from torch.utils.data import RandomSampler, SequentialSampler, WeightedRandomSampler

import pipecert

traits = pipecert.Traits(single_process=True)


def make_sampler(size, weights, seed):
    generator = torch.Generator().manual_seed(seed)
    if weights is None:
        return RandomSampler(range(size), generator=generator)
    return WeightedRandomSampler(weights, len(weights), generator=generator)


def make_eval_sampler(size):
    return SequentialSampler(range(size))
