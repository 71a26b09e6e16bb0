"""Validation uses the mapper of training."""

from tests.correct.loader._parts import Images, Job

CAUGHT_BY = "loader/validation-is-not-augmented"
SAYS = "other pixels with another seed"


class Broken(Job):
    def dataset(self):
        return Images(self.records, is_train=True)


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
