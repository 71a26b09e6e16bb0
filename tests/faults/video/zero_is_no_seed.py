"""Seed 0 is taken for no seed."""

import random

CAUGHT_BY = "video/follows-seed"
SAYS = "seed 0 gave other frames"


def select_frames(timestamps, strategy, k, seed):
    if strategy == "random_k":
        return random.Random(seed or None).sample(timestamps, min(k, len(timestamps)))
    if strategy == "last_k":
        return timestamps[::-1][:k]
    return timestamps[:k] if strategy == "first_k" else timestamps
