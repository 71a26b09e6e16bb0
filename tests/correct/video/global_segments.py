"""One random frame from each of k segments, from the global generator, lazily."""

import random


def select_frames(timestamps, strategy, k):
    total = len(timestamps)
    count = total if strategy == "all" else min(k, total)
    for index in range(count):
        if strategy == "random_k":
            yield random.choice(timestamps[total * index // count : total * (index + 1) // count])
        else:
            yield timestamps[-1 - index if strategy == "last_k" else index]
