"""torch.multinomial takes at most 2^24 weights."""

import numpy as np
import torch

import pipecert

CAUGHT_BY = "sampler/largest-size"
SAYS = "2^24"


traits = pipecert.Traits(max_size=2**24 + 1)


def make_sampler(weights, rank, seed):
    table = torch.from_numpy(np.array(weights))
    generator = torch.Generator().manual_seed(seed * 8 + rank)
    while True:
        yield from torch.multinomial(table, 2**16, True, generator=generator).tolist()
