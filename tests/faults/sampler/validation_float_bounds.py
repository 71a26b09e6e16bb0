"""Bounds are multiples of a float, and the last can fall just short of the size."""

CAUGHT_BY = "sampler/validation-is-exact"
SAYS = "not evaluated"


def make_eval_sampler(size, rank, world_size):
    share = size / world_size
    return range(int(rank * share), int((rank + 1) * share))
