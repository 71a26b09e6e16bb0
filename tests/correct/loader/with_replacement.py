"""An endless generator that draws with replacement, only flips, and keeps no id or file name."""

import itertools

import numpy as np

from tests.correct.mapper._by_hand import Mapper


class Flips(Mapper):
    def __init__(self, rng):
        self.rng = rng

    def augment(self):
        if self.rng.random() < 0.5:
            self.flip()


def make_loader(records, batch_size, rank, world_size, seed):
    rng = np.random.default_rng([seed, rank])
    for _ in itertools.count():
        indices = rng.integers(len(records), size=batch_size // world_size)
        outputs = [Flips(rng)(records[index], is_train=True) for index in indices]
        yield [{key: o[key] for key in ("image", "height", "width", "instances")} for o in outputs]
