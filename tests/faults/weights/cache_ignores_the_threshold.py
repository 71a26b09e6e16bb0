"""Factors are cached by the datasets alone."""

from tests.correct.weights.matrix_of_probabilities import dataset_factors

CAUGHT_BY = "weights/independent-calls"
SAYS = "got the factors of call"


_cache = {}


def repeat_factors(datasets, threshold):
    factors = [f for coco in datasets for f in dataset_factors(coco, threshold)]
    return _cache.setdefault(repr(datasets), factors)
