"""One rank dies in native code."""

import os
import signal

import torch.distributed as dist

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/equal-lengths"
SAYS = "rank 1 of 2 was killed by signal 11"


def make_sampler(size, seed):
    rank, world_size = dist.get_rank(), dist.get_world_size()
    if (rank, world_size) == (1, 2):
        os.kill(os.getpid(), signal.SIGSEGV)
    dist.barrier()
    return Epochs(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
