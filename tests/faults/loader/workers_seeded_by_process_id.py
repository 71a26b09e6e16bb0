"""Augmentations cannot be reproduced."""

import os

import numpy as np

from tests.correct.loader._parts import Job

CAUGHT_BY = "loader/seed-fixes-batches"
SAYS = "with other pixels"


class Broken(Job):
    def options(self):
        return {**super().options(), "worker_init_fn": lambda worker: np.random.seed(os.getpid())}


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
