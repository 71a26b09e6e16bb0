"""Workers are seeded by their number, so each epoch starts alike."""

import numpy as np

from tests.correct.loader._parts import Job

CAUGHT_BY = "loader/augmentations-are-not-shared"
SAYS = "two epochs chose the same"


class Broken(Job):
    def options(self):
        return {
            **super().options(),
            "worker_init_fn": lambda worker: np.random.seed(self.seed + worker),
        }


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
