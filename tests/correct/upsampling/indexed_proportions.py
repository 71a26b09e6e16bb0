"""An index of all samples, factors as proportions, and validation on rank 0 alone."""

import numpy as np

import pipecert
from pipecert.reference_impl.upsampling import check_upsampling
from tests.correct.upsampling._keys import keys_in

traits = pipecert.Traits(factor_meaning="proportion")


def make_shard_loader(sources, is_train, resampled, factors, workers, rank, world_size, seed):
    factors = check_upsampling(is_train, resampled, factors, len(sources))
    by_source = [[key for shard in source for key in keys_in(shard)] for source in sources]
    keys = np.concatenate(by_source)
    sizes = np.array([len(source) for source in by_source])
    chances = np.repeat((factors or sizes) / sizes, sizes)

    def epoch_keys(epoch):
        if not is_train:
            return keys if rank == 0 else []
        generator = np.random.default_rng(seed + epoch)
        if resampled:
            return generator.choice(keys, 200, p=chances / chances.sum())[rank::world_size]
        padded = len(keys) + -len(keys) % world_size
        return np.resize(generator.permutation(keys), padded)[rank::world_size]

    return epoch_keys
