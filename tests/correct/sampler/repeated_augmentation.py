"""Each drawn index goes to three ranks in a row, and the epoch keeps its length."""

import math

import numpy as np

import pipecert

traits = pipecert.Traits(repeats=3)


class Sampler:
    def __init__(self, size, rank, world_size):
        self.size, self.rank, self.world_size = size, rank, world_size

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return math.ceil(self.size / self.world_size)

    def __iter__(self):
        order = np.random.default_rng(self.epoch).permutation(self.size).repeat(3)
        return iter(np.resize(order, (len(self), self.world_size))[:, self.rank])


def make_sampler(size, rank, world_size):
    return Sampler(size, rank, world_size)
