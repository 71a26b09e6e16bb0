"""Samples are drawn one by one, with a source's size counted in shards."""

import random

from tests.faults.upsampling._loader import Shards, hook_of, keys_in

CAUGHT_BY = "upsampling/source-shares"
SAYS = "of the draws"


class Broken(Shards):
    def samples(self):
        generator = random.Random(f"{self.seed} {self.epoch} {self.place()}")
        keys = [keys_in(shard) for shard in self.shards]
        return [generator.choice(shard) for shard in generator.choices(keys, self.weights(), k=64)]


make_shard_loader = hook_of(Broken)
