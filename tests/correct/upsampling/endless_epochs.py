"""Training only: an epoch never ends, and ranks divide the samples of one draw of shards."""

import itertools
import random

from pipecert.reference_impl.upsampling import check_upsampling
from tests.correct.upsampling._keys import keys_in


def make_shard_loader(sources, factors, rank, world_size, seed):
    factors = check_upsampling(True, True, factors, len(sources)) or [1] * len(sources)
    shards = [shard for source in sources for shard in source]
    weights = [factor for factor, source in zip(factors, sources, strict=True) for _ in source]

    def keys(epoch):
        generator = random.Random(seed * 1000 + epoch)
        while True:
            drawn = keys_in(generator.choices(shards, weights)[0])
            yield from generator.sample(drawn, len(drawn))

    return lambda epoch: itertools.islice(keys(epoch), rank, None, world_size)
