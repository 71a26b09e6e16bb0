"""Results are cached by the datasets alone."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/independent-calls"
SAYS = "got the result of call"


_cache = {}


def merge_datasets(datasets, category_maps):
    return _cache.setdefault(repr(datasets), merge(datasets, None, category_maps))
