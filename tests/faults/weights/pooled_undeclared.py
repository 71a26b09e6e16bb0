"""Frequencies are counted over all datasets, and no trait says so."""

from tests.correct.weights import pooled_generator

CAUGHT_BY = "weights/follows-frequency"
SAYS = 'frequency_scope="pooled"'


repeat_factors = pooled_generator.repeat_factors
