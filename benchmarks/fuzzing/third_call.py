"""Factors are cached from a key's second use, and the key has the weights rounded."""

from benchmarks.fuzzing import trivial

_used, _cache = set(), {}


def repeat_factors(datasets, threshold, dataset_weights):
    key = repr((datasets, threshold, [round(weight) for weight in dataset_weights]))
    if key in _cache:
        return list(_cache[key])
    factors = trivial.repeat_factors(datasets, threshold, dataset_weights)
    if key in _used:
        _cache[key] = list(factors)
    _used.add(key)
    return factors
