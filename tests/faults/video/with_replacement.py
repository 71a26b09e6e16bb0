"""Random frames are drawn with replacement."""

import random

CAUGHT_BY = "video/chooses-frames"
SAYS = "chosen twice"


def select_frames(timestamps, strategy, k, seed):
    if strategy == "random_k":
        return random.Random(seed).choices(timestamps, k=min(k, len(timestamps)))
    if strategy == "last_k":
        return timestamps[::-1][:k]
    return timestamps[:k] if strategy == "first_k" else timestamps
