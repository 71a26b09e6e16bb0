"""torchdata's sampler, whose state holds a position but no epoch."""

from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler


def make_sampler(size, rank, world_size, seed):
    return StatefulDistributedSampler(range(size), world_size, rank, seed=seed)
