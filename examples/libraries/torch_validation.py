"""torch's DistributedSampler, for validation."""

from torch.utils.data import DistributedSampler


def make_eval_sampler(size, rank, world_size):
    return DistributedSampler(range(size), world_size, rank, shuffle=False)
