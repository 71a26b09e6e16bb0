"""The keys pass through a set, whose order differs on each real rank."""

import tarfile

CAUGHT_BY = "upsampling/separate-processes"
SAYS = "differs from process to process"


def make_shard_loader(sources, is_train, rank, world_size):
    keys = set()
    for path in (path for source in sources for path in source):
        with tarfile.open(path) as shard:
            keys.update(name.partition(".")[0] for name in shard.getnames())
    return lambda epoch: list(keys)[rank::world_size]
