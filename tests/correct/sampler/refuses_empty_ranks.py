"""A validation sampler that rejects more ranks than indices, as MONAI's and Lightning's do."""

import pipecert

traits = pipecert.Traits(refuses_empty_ranks=True)


def make_eval_sampler(size, rank, world_size):
    if size < world_size:
        raise ValueError("every rank needs an index")
    return range(rank, size, world_size)
