"""A source cannot be switched off."""

import math

CAUGHT_BY = "upsampling/training-settings"
SAYS = "good settings were refused"


def check_upsampling(is_train, resampled, factors, num_sources):
    if is_train and factors is not None:
        assert resampled and len(factors) == num_sources
        assert all(0 < factor < math.inf for factor in factors)
