"""The batch size is not divided between the ranks."""

from tests.correct.loader._parts import Job

CAUGHT_BY = "loader/batches-have-their-size"
SAYS = "every rank takes the whole batch size"


class Broken(Job):
    def options(self):
        return {**super().options(), "batch_size": self.batch_size}


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
