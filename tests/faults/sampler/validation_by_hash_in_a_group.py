"""Real ranks choose their validation images by the hash of a name."""

from torch import distributed

CAUGHT_BY = "sampler/validation-across-processes"
SAYS = "differs from process to process"


def make_eval_sampler(size):
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    return [index for index in range(size) if hash(f"image{index}") % ranks == rank]
