"""No comparison with NaN is true, so it is not negative."""

CAUGHT_BY = "upsampling/training-settings"
SAYS = "not finite"


def check_upsampling(is_train, resampled, factors, num_sources):
    if is_train and factors is not None:
        assert resampled and len(factors) == num_sources and any(factors)
        assert not any(factor < 0 for factor in factors)
