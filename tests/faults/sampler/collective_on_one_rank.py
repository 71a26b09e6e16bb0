"""Only rank 0 broadcasts the seed, and waits for the others for ever."""

import torch.distributed as dist

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/equal-lengths"
SAYS = "a collective that not every rank calls"
OPTIONS = {"timeout": 1}


def make_sampler(size, seed):
    rank, world_size = dist.get_rank(), dist.get_world_size()
    if rank == 0 and world_size > 1:
        dist.broadcast_object_list([seed])
    return Epochs(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
