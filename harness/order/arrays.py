"""What the rules need of numpy, at the speed that millions of samples ask for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def unique(values: NDArray[Any]) -> NDArray[Any]:
    """Asked for counts, numpy sorts. Otherwise it hashes, which is many times slower."""
    return np.unique(values, return_counts=True)[0]
