"""An empty whitelist is taken for none."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/whitelists"
SAYS = "taken for None"


def merge_datasets(datasets, whitelists):
    return merge(datasets, [names or None for names in whitelists])
