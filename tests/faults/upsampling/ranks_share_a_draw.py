"""All ranks draw the same shards, and a shuffle hides it."""

import random

from tests.faults.upsampling._loader import Shards, hook_of

CAUGHT_BY = "upsampling/ranks-differ"
SAYS = "two ranks got the same draw"


class Broken(Shards):
    def draw_seed(self, rank, worker):
        return self.seed, self.epoch, worker

    def samples(self):
        keys = super().samples()
        if self.is_train:
            random.Random().shuffle(keys)
        return keys[: len(keys) * 3 // 4] if self.is_train and self.resampled else keys


make_shard_loader = hook_of(Broken)
