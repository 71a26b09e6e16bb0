"""Each rank rounds the repeat factors of its own draws, so lengths vary."""

import numpy as np

from tests.faults.sampler._parts import Epochs

CAUGHT_BY = "sampler/equal-lengths"
SAYS = "DDP hangs"


def make_sampler(weights, rank, world_size, seed):
    def draw(epoch):
        generator = np.random.default_rng([seed, epoch, rank])
        counts = np.array(weights) / world_size + generator.random(len(weights))
        return generator.permutation(np.repeat(np.arange(len(weights)), counts.astype(int)))

    return Epochs(draw)
