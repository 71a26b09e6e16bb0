"""Is told only the factors, as training is always resampled."""

import math


def check_upsampling(factors):
    if factors is not None and not (min(factors) >= 0 and 0 < math.fsum(factors) < math.inf):
        raise RuntimeError("bad factors")
