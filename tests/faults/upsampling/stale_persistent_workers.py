"""Persistent workers keep the first epoch's number."""

from tests.faults.upsampling._loader import Shards, hook_of

CAUGHT_BY = "upsampling/epochs-differ"
SAYS = "persistent workers"


class Broken(Shards):
    persistent = True


make_shard_loader = hook_of(Broken)
