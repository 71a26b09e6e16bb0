"""The caller's list of keyframes is shuffled."""

import random

CAUGHT_BY = "video/leaves-timestamps"
SAYS = "list was changed"


def select_frames(timestamps, strategy, k, seed):
    if strategy == "random_k":
        random.Random(seed).shuffle(timestamps)
        return timestamps[:k]
    if strategy == "last_k":
        return timestamps[::-1][:k]
    return timestamps[:k] if strategy == "first_k" else timestamps
