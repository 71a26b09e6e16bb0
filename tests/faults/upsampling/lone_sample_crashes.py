"""A drawn shard is entered at a random place before its last sample, which one sample lacks."""

import random

from tests.faults.upsampling._loader import Shards, hook_of, keys_in

CAUGHT_BY = "upsampling/reaches-samples"
SAYS = "empty range"


class Broken(Shards):
    def samples(self):
        generator, samples = random.Random(self.epoch), []
        for keys in map(keys_in, self.own_shards()):
            start = generator.randrange(len(keys) - 1)
            samples += keys[start:] + keys[:start]
        return samples


make_shard_loader = hook_of(Broken)
