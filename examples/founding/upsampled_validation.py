"""Wrong on purpose: open_clip before its pull request 655.

One function built both loaders, and insisted that upsampling factors come with resampling.
Validation is never resampled, so any run with both factors and validation data crashed.

    ./run pytest --pipeline=examples/founding/upsampled_validation.py

The fix is to look at the factors only in training: `if is_train and factors is not None`.
"""

import math

CAUGHT_BY = "upsampling/validation-accepts"
SAYS = "validation was refused"


def check_upsampling(is_train, resampled, factors, num_sources):
    resampled = resampled and is_train
    if factors is not None:
        assert resampled, "upsampling factors need sampling with replacement"
        assert len(factors) == num_sources, "there must be one factor per source"
        assert min(factors) >= 0 and 0 < sum(factors) < math.inf, "bad factors"
