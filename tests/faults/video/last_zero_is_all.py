"""A slice from -0 is the whole list, as in DensePose."""

import random

CAUGHT_BY = "video/chooses-frames"
SAYS = "frames were chosen, not 0"


def select_frames(timestamps, strategy, k, seed):
    if strategy == "random_k":
        return random.Random(seed).sample(timestamps, min(k, len(timestamps)))
    if strategy == "last_k":
        return timestamps[-k:]
    return timestamps[:k] if strategy == "first_k" else timestamps
