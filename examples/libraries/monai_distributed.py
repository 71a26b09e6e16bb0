"""MONAI's DistributedSampler: padded for training, and uneven for validation."""

from monai.data import DistributedSampler

import pipecert

traits = pipecert.Traits(refuses_empty_ranks=True)


def make_sampler(size, rank, world_size, seed):
    return DistributedSampler(range(size), num_replicas=world_size, rank=rank, seed=seed)


def make_eval_sampler(size, rank, world_size):
    return DistributedSampler(
        range(size), even_divisible=False, num_replicas=world_size, rank=rank, shuffle=False
    )
