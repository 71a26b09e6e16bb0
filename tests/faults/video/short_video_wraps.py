"""A slice from n - k wraps round when the video is shorter than k."""

import random

CAUGHT_BY = "video/chooses-frames"
SAYS = "frames were chosen, not"


def select_frames(timestamps, strategy, k, seed):
    if strategy == "random_k":
        return random.Random(seed).sample(timestamps, min(k, len(timestamps)))
    if strategy == "last_k":
        return timestamps[len(timestamps) - k :]
    return timestamps[:k] if strategy == "first_k" else timestamps
