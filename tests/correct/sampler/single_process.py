"""Samplers without ranks. Pools are sorted by length, so a small dataset keeps its batches."""

import pipecert
from tests.faults.sampler._parts import Epochs, shuffled

traits = pipecert.Traits(single_process=True)


def make_sampler(size, seed):
    def draw(epoch):
        order = shuffled(size, seed, epoch)
        pools = (sorted(order[start : start + 400]) for start in range(0, size, 400))
        batches = [pool[at : at + 2] for pool in pools for at in range(0, len(pool), 2)]
        return [batches[at] for at in shuffled(len(batches), "batches", seed, epoch)]

    return Epochs(draw)


def make_eval_sampler(size):
    return range(size)
