"""The shuffled images are dealt out without padding."""

import numpy as np

from tests.correct.loader._parts import Job

CAUGHT_BY = "loader/ranks-take-equal-steps"
SAYS = "differ in length"


class Broken(Job):
    def training_sampler(self):
        return np.random.default_rng(self.seed).permutation(len(self.records))[
            self.rank :: self.world_size
        ]


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
