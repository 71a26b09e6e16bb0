"""timm's OrderedDistributedSampler, without the padding that `num_valid_samples` marks."""

from timm.data.distributed_sampler import OrderedDistributedSampler


def make_eval_sampler(size, rank, world_size):
    sampler = OrderedDistributedSampler(range(size), world_size, rank)
    return list(sampler)[: sampler.num_valid_samples]
