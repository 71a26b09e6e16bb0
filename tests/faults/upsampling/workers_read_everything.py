"""Every worker reads all of its rank's shards."""

from tests.faults.upsampling._loader import Shards, hook_of

CAUGHT_BY = ["upsampling/exact-validation", "upsampling/one-pass", "upsampling/workers-differ"]
SAYS = "worker"


class Broken(Shards):
    def place(self):
        return self.rank, self.world_size, 0, 1


make_shard_loader = hook_of(Broken)
