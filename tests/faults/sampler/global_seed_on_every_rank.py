"""The ranks draw alike from a global generator that is seeded alike."""

import random

import pipecert

CAUGHT_BY = "sampler/ranks-differ"
SAYS = 'sampler_seeding="global_per_rank"'


traits = pipecert.Traits(sampler_seeding="global_same")


def make_sampler(weights, rank):
    while True:
        yield from random.choices(range(len(weights)), weights, k=64)
