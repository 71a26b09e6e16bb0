"""A weighted distributed sampler that draws N of N without replacement. Wrong on purpose.

With weights [97, 1, 1, 1], index 0 should get 97% of the draws. It gets 25%: every index is
taken once, so the weights change only the order. Pass `replacement=True` to mend it.

    pytest --pipeline=examples/founding/weights_do_nothing.py
"""

import torch
from torch.utils.data import DistributedSampler

CAUGHT_BY = "sampler/follows-weights"
SAYS = "the weights do nothing"


class WeightedDistributedSampler(DistributedSampler):
    def __init__(self, weights, **place):
        super().__init__(weights, **place)
        self.weights = torch.tensor(weights)

    def __iter__(self):
        generator = torch.Generator().manual_seed(self.seed + self.epoch)
        count = len(self.weights)
        drawn = torch.multinomial(self.weights, count, replacement=False, generator=generator)
        positions = torch.arange(self.rank, self.total_size, self.num_replicas) % count
        return iter(drawn[positions].tolist())


def make_sampler(weights, rank, world_size, seed):
    return WeightedDistributedSampler(weights, rank=rank, num_replicas=world_size, seed=seed)
