"""Every DataLoader worker has a copy of one generator."""

import numpy as np
from torch.utils.data import IterableDataset

CAUGHT_BY = "sampler/workers-differ"
SAYS = "ignores get_worker_info()"


class Stream(IterableDataset):
    def __init__(self, size, generator):
        self.size, self.generator = size, generator

    def __iter__(self):
        while True:
            yield int(self.generator.integers(self.size))


def make_sampler(size, rank, seed):
    return Stream(size, np.random.default_rng([seed, rank]))
