"""Only the sum is looked at, so 3::-1::3 passes, as in open_clip."""

import math

CAUGHT_BY = "upsampling/training-settings"
SAYS = "a factor is negative"


def check_upsampling(is_train, resampled, factors, num_sources):
    if is_train and factors is not None:
        assert resampled and len(factors) == num_sources and 0 < sum(factors) < math.inf
