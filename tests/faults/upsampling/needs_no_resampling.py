"""Factors are accepted where they have no effect."""

import math

CAUGHT_BY = "upsampling/training-settings"
SAYS = "without resampling"


def check_upsampling(is_train, resampled, factors, num_sources):
    if is_train and factors is not None:
        assert len(factors) == num_sources and min(factors) >= 0 and 0 < sum(factors) < math.inf
