"""The training sampler pads the validation set."""

from torch.utils.data import DistributedSampler

CAUGHT_BY = "sampler/validation-is-exact"
SAYS = "evaluated more than once"


def make_eval_sampler(size, rank, world_size):
    return DistributedSampler(range(size), world_size, rank, shuffle=False)
