"""Correct parts, so that each broken sampler shows nothing but its fault."""

import random


class Epochs:
    """A finite sampler whose indices are `draw(epoch)`."""

    def __init__(self, draw):
        self.draw = draw
        self.epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(self.draw(self.epoch))

    def __len__(self):
        return len(self.draw(self.epoch))


class Resumable(Epochs):
    skip = taken = 0

    def __iter__(self):
        self.taken, self.skip = self.skip, 0
        for index in self.draw(self.epoch)[self.taken :]:
            self.taken += 1
            yield index

    def state_dict(self):
        return {"epoch": self.epoch, "taken": self.taken}

    def load_state_dict(self, state):
        self.epoch, self.skip = state["epoch"], state["taken"]


def shuffled(size, *seeds):
    return random.Random(str(seeds)).sample(range(size), size)


def chosen(weights, *seeds):
    return random.Random(str(seeds)).choices(range(len(weights)), weights, k=len(weights))


def deal(indices, rank, world_size):
    """A rank's share of the indices, padded from their beginning."""
    stop = -(-len(indices) // world_size) * world_size
    return [indices[at % len(indices)] for at in range(rank, stop, world_size)]
