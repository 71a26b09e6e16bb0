"""A class that one dataset allows is allowed in all."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/whitelists"
SAYS = "shared between datasets"


def merge_datasets(datasets, whitelists):
    pooled = [name for names in whitelists for name in names or ()]
    return merge(datasets, [None if names is None else pooled for names in whitelists])
