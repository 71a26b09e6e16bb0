"""The seed is the hash of a string, which each interpreter salts anew."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/separate-processes"
SAYS = "differs from process to process"


def make_sampler(size, rank, world_size, seed):
    return Epochs(
        lambda epoch: deal(shuffled(size, hash(f"run{seed}") % 2**31, epoch), rank, world_size)
    )
