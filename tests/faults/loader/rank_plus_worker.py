"""Ranks alone are right, and so are workers alone. Together, two workers take one share."""

from tests.correct.loader._stream import StreamJob

CAUGHT_BY = ["loader/workers-do-not-repeat", "loader/validation-sees-each-image-once"]
SAYS = "worker"


class Broken(StreamJob):
    def first_place(self, worker, workers):
        return self.rank + worker


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
