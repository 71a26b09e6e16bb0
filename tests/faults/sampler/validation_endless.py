"""The validation sampler never ends."""

import itertools

CAUGHT_BY = "sampler/validation-is-exact"
SAYS = "evaluated more than once"


def make_eval_sampler(size, rank, world_size):
    return itertools.cycle(range(rank, size, world_size))
