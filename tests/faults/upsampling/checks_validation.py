"""The number of factors is compared with the validation sources too."""

CAUGHT_BY = "upsampling/validation-accepts"
SAYS = "validation was refused"


def check_upsampling(is_train, resampled, factors, num_sources):
    assert factors is None or len(factors) == num_sources
