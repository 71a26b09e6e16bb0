"""The factors are checked and then only switch sources on or off."""

from tests.faults.upsampling._loader import Shards, hook_of

CAUGHT_BY = "upsampling/source-shares"
SAYS = "of the draws"


class Broken(Shards):
    def weights(self):
        return [bool(weight) for weight in super().weights()]


make_shard_loader = hook_of(Broken)
