"""Negative factors go straight into the draw."""

from tests.faults.upsampling._loader import Shards, hook_of

CAUGHT_BY = "upsampling/refuses-factors"
SAYS = "a factor is negative"


class Broken(Shards):
    def check(self):
        pass


make_shard_loader = hook_of(Broken)
