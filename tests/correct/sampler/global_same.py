"""All ranks cut up one shuffle of numpy's global generator, padded to whole batches."""

import math

import numpy as np

import pipecert

traits = pipecert.Traits(sampler_seeding="global_same", max_size=70_000)


class Sampler:
    def __init__(self, size, rank, world_size, batch):
        self.size, self.rank, self.world_size = size, rank, world_size
        self.length = math.ceil(size / (world_size * batch)) * batch

    def __len__(self):
        return self.length

    def __iter__(self):
        padded = np.resize(np.random.permutation(self.size), (self.world_size, self.length))
        return iter(padded[self.rank])


def make_sampler(size, rank, world_size):
    return Sampler(size, rank, world_size, batch=16)


def make_eval_sampler(size, rank, world_size):
    return np.array_split(np.arange(size), world_size)[rank]
