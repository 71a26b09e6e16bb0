"""A dataset that divides one shuffle between ranks and then DataLoader workers."""

import math

import numpy as np
import torch
import torch.distributed as dist
from torch.utils.data import IterableDataset, get_worker_info


class Indices(IterableDataset):
    def __init__(self, size, seed):
        self.size, self.seed, self.epoch = size, seed, 0
        self.rank, self.world_size = dist.get_rank(), dist.get_world_size()

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return math.ceil(self.size / self.world_size)

    def __iter__(self):
        order = np.random.default_rng([self.seed, self.epoch]).permutation(self.size)
        share = torch.tensor(np.resize(order, (self.world_size, len(self)))[self.rank])
        worker = get_worker_info()
        return iter(share if worker is None else share[worker.id :: worker.num_workers])


def make_sampler(size, seed):
    shared = [seed]
    dist.broadcast_object_list(shared)
    return Indices(size, shared[0])
