"""Positions are returned in place of timestamps."""

import random

CAUGHT_BY = "video/chooses-frames"
SAYS = "not one of the timestamps"


def select_frames(timestamps, strategy, k, seed):
    if strategy == "random_k":
        return random.Random(seed).sample(range(len(timestamps)), min(k, len(timestamps)))
    if strategy == "last_k":
        return timestamps[::-1][:k]
    return timestamps[:k] if strategy == "first_k" else timestamps
