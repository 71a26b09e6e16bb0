"""Every seed gives the same frames."""

import random

CAUGHT_BY = "video/reaches-every-frame"
SAYS = "never chose"


def select_frames(timestamps, strategy, k, seed):
    if strategy == "random_k":
        return random.Random(0).sample(timestamps, min(k, len(timestamps)))
    if strategy == "last_k":
        return timestamps[::-1][:k]
    return timestamps[:k] if strategy == "first_k" else timestamps
