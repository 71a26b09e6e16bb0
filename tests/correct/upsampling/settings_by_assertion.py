"""Assertions on a numpy array."""

import numpy as np


def check_upsampling(is_train, resampled, factors, num_sources):
    if is_train and factors is not None:
        weights = np.array(factors)
        assert resampled and weights.shape == (num_sources,)
        assert np.isfinite(weights).all() and weights.min() >= 0 and weights.sum() > 0
