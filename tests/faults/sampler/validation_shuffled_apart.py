"""Each rank slices its own shuffle of the validation set."""

import numpy as np

CAUGHT_BY = "sampler/validation-is-exact"
SAYS = "shuffle apart"


def make_eval_sampler(size, rank, world_size):
    return np.random.permutation(size)[rank::world_size]
