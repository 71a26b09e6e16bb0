"""The shards come in one order in every epoch, and a buffer of 1,000 shuffles their samples."""

import random

import webdataset as wds

from tests.faults.upsampling._loader import Shards, hook_of

CAUGHT_BY = "upsampling/epochs-differ"
SAYS = "the same order of shards"


class Broken(Shards):
    def order(self):
        return random.Random(self.seed).sample(self.shards, len(self.shards))

    def samples(self):
        buffer = wds.shuffle(1000, initial=1000, rng=random.Random(self.epoch))
        return list(buffer(iter(super().samples())))


make_shard_loader = hook_of(Broken)
