"""torch's own sampler, reading its rank from the group, with no seed and no padding."""

from torch.utils.data import DistributedSampler


def make_sampler(size):
    return DistributedSampler(range(size), drop_last=True)
