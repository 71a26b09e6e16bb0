"""List a shard's keys."""

import functools
import tarfile


@functools.cache
def keys_in(shard):
    with tarfile.open(shard) as tar:
        return list(dict.fromkeys(name.partition(".")[0] for name in tar.getnames()))
