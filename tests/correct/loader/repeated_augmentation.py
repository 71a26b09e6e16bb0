"""Each drawn image comes twice, as in DeiT, so two ranks see the same images."""

import numpy as np

import pipecert
from tests.correct.loader._parts import Job

traits = pipecert.Traits(repeats=2)


class Twice:
    def __init__(self, job):
        self.job, self.epoch = job, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        job = self.job
        order = (
            np.random.default_rng([job.seed, self.epoch]).permutation(len(job.records)).repeat(2)
        )
        even = len(order) // job.world_size * job.world_size
        return iter(order[job.rank : even : job.world_size].tolist())


class Repeating(Job):
    def training_sampler(self):
        return Twice(self)


def make_loader(records, batch_size, workers, rank, world_size, seed):
    return Repeating(records, True, batch_size, workers, rank, world_size, seed).loader()
