"""Classes are merged by id, and no trait says so."""

from tests.correct.merge import by_id_with_offsets as by_id

CAUGHT_BY = "merge/label-space"
SAYS = 'merge_key="id"'


def merge_datasets(datasets):
    nothing = [None] * len(datasets)
    return by_id.merge_datasets(datasets, nothing, nothing)
