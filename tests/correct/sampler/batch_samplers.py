"""torch's BatchSampler, which leaves `set_epoch` to the sampler inside it."""

from torch.utils.data import BatchSampler, DistributedSampler


def make_sampler(size, rank, world_size, seed):
    return BatchSampler(DistributedSampler(range(size), world_size, rank, seed=seed), 8, False)


def make_eval_sampler(size, rank, world_size):
    return BatchSampler(range(rank, size, world_size), 8, False)
