"""The rank is read in the worker, where a spawned one has no process group."""

import random

import torch.distributed as dist
from torch.utils.data import IterableDataset, get_worker_info

CAUGHT_BY = "sampler/workers-differ"
SAYS = "a spawned worker sees rank 0"


class Stream(IterableDataset):
    def __init__(self, size, seed):
        self.size, self.seed = size, seed

    def __iter__(self):
        rank = dist.get_rank() if dist.is_initialized() else 0
        worker = getattr(get_worker_info(), "id", 0)
        generator = random.Random(f"{self.seed} {rank} {worker}")
        while True:
            yield generator.randrange(self.size)


def make_sampler(size, seed):
    return Stream(size, seed)
