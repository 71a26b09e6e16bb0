"""A finite DataLoader over DistributedSampler, with padding and a short last batch."""

from tests.correct.loader._parts import Job


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Job(records, is_train, batch_size, workers, rank, world_size, seed).loader()
