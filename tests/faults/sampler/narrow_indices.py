"""Indices wrap around in 16 bits."""

import numpy as np

import pipecert
from tests.faults.sampler._parts import Epochs, deal

CAUGHT_BY = "sampler/largest-size"
SAYS = "was not drawn on any rank"


traits = pipecert.Traits(max_size=100_000)


def make_sampler(size, rank, world_size, seed):
    def draw(epoch):
        order = np.random.default_rng([seed, epoch]).permutation(size).astype(np.uint16)
        return deal(order.tolist(), rank, world_size)

    return Epochs(draw)
