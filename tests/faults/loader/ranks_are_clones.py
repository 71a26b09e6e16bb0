"""Every rank takes the share of rank 0."""

from torch.utils.data import DistributedSampler

from tests.correct.loader._parts import Job

CAUGHT_BY = "loader/ranks-do-not-repeat"
SAYS = "the same images in the same order"


class Broken(Job):
    def training_sampler(self):
        return DistributedSampler(self.records, self.world_size, 0, seed=self.seed)


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
