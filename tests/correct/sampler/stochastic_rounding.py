"""A low-variance sampler whose epochs vary in length, and which borrows a global generator."""

import itertools
import random


class Sampler:
    def __init__(self, weights, rank, world_size, seed):
        self.weights, self.rank, self.world_size, self.seed = weights, rank, world_size, seed
        self.set_epoch(0)

    def set_epoch(self, epoch):
        before = random.getstate()
        random.seed(self.seed + epoch)
        pool = [i for i, w in enumerate(self.weights) for _ in range(int(w + random.random()))]
        random.shuffle(pool)
        random.setstate(before)
        padded = itertools.islice(itertools.cycle(pool), len(pool) + -len(pool) % self.world_size)
        self.indices = list(padded)[self.rank :: self.world_size]

    def __iter__(self):
        return iter(self.indices)

    def __len__(self):
        return len(self.indices)


def make_sampler(weights, rank, world_size, seed):
    return Sampler(weights, rank, world_size, seed)


def make_eval_sampler(size, rank, world_size):
    yield from reversed(range(rank, size, world_size))
