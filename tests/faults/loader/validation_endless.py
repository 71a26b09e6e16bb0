"""Validation goes round and round."""

import itertools

from tests.correct.loader._parts import Job

CAUGHT_BY = "loader/validation-sees-each-image-once"
SAYS = "does not end"


class Broken(Job):
    def validation_sampler(self):
        return itertools.cycle(super().validation_sampler())


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
