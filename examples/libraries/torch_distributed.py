"""torch's DistributedSampler, for training."""

from torch.utils.data import DistributedSampler


def make_sampler(size, rank, world_size, seed):
    return DistributedSampler(range(size), world_size, rank, seed=seed)
