"""The shuffle reads numpy's global generator, without the trait that says so."""

import numpy as np

from tests.faults.sampler._parts import Epochs, deal

CAUGHT_BY = ["sampler/reproducible", "sampler/covers-epoch"]
SAYS = 'sampler_seeding="global_same"'


def make_sampler(size, rank, world_size):
    return Epochs(lambda epoch: deal(np.random.permutation(size), rank, world_size))
