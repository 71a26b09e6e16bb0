"""Training only: epochs are stretches of one seedless stream, through a lasting buffer."""

import itertools
import random

from pipecert.reference_impl.upsampling import check_upsampling
from tests.correct.upsampling._keys import keys_in


def make_shard_loader(sources, factors, rank):
    factors = check_upsampling(True, True, factors, len(sources)) or [1] * len(sources)
    shards = [shard for source in sources for shard in source]
    weights = [factor for factor, source in zip(factors, sources, strict=True) for _ in source]

    def stream():
        generator, buffer = random.Random(rank), []
        while True:
            while len(buffer) < 1000:
                buffer += keys_in(generator.choices(shards, weights)[0])
            yield buffer.pop(generator.randrange(len(buffer)))

    keys = stream()
    return lambda epoch: itertools.islice(keys, 100)
