"""Returns numpy arrays, in the order drawn."""

import numpy as np


def select_frames(timestamps, strategy, k, seed):
    frames = np.array(timestamps)
    if strategy == "all":
        return frames
    orders = {"first_k": frames, "last_k": frames[::-1]}
    return orders.get(strategy, np.random.default_rng(seed).permutation(frames))[:k]
