"""Weights are clamped to a small positive number."""

from tests.faults.sampler._parts import Epochs, chosen, deal

CAUGHT_BY = "sampler/zero-weight"
SAYS = "despite a weight of zero"


def make_sampler(weights, rank, world_size, seed):
    weights = [max(weight, 1e-3) for weight in weights]
    return Epochs(lambda epoch: deal(chosen(weights, seed, epoch), rank, world_size))
