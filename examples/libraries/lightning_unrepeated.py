"""The sampler that Lightning's Trainer uses to predict, which does not pad."""

from lightning.pytorch.overrides.distributed import UnrepeatedDistributedSampler

import pipecert

traits = pipecert.Traits(refuses_empty_ranks=True)


def make_eval_sampler(size, rank, world_size):
    return UnrepeatedDistributedSampler(range(size), world_size, rank, shuffle=False)
