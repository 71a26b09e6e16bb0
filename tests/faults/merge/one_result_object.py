"""Every call fills and returns the same dict."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/independent-calls"
SAYS = "a later call changed"


_result = {}


def merge_datasets(datasets):
    _result.update(merge(datasets))
    return _result
