"""The remainder of the validation set is dropped."""

CAUGHT_BY = "sampler/validation-is-exact"
SAYS = "the remainder is dropped"


def make_eval_sampler(size, rank, world_size):
    each = size // world_size
    return range(rank * each, (rank + 1) * each)
