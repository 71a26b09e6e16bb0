"""Independent endless draws on each rank, resumed from the generator's state."""

import itertools
import random

import pipecert

traits = pipecert.Traits(max_size=70_000)


class Sampler:
    def __init__(self, weights, seed):
        self.totals = list(itertools.accumulate(weights))
        self.generator = random.Random(seed)

    def set_epoch(self, epoch):
        """Only for trainers that insist on calling it."""

    def __iter__(self):
        return self

    def __next__(self):
        return self.generator.choices(range(len(self.totals)), cum_weights=self.totals)[0]

    def state_dict(self):
        return {"generator": self.generator.getstate()}

    def load_state_dict(self, state):
        self.generator.setstate(state["generator"])


def make_sampler(weights, size, rank, seed):
    return Sampler(weights or [1] * size, seed + rank)
