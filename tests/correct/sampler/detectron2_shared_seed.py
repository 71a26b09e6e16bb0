"""The hook names its rank, yet the ranks agree on a seed through a collective."""

from detectron2.data.samplers import TrainingSampler

import pipecert

traits = pipecert.Traits(sampler_seeding="global_per_rank")


def make_sampler(size, rank):
    return TrainingSampler(size)
