"""torch's single-process samplers inside the reference's wrapper."""

from torch.utils.data import RandomSampler

from pipecert.reference_impl.samplers import ShardedSampler


def make_sampler(size, rank, world_size, seed):
    return ShardedSampler(RandomSampler(range(size)), seed=seed, rank=rank, world_size=world_size)
