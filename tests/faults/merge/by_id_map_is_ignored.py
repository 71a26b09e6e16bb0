"""Merging by id, the map does nothing."""

from tests.correct.merge import by_id_with_offsets as by_id

CAUGHT_BY = "merge/category-maps"
SAYS = "the map is ignored"


traits = by_id.traits


def merge_datasets(datasets, category_maps):
    nothing = [None] * len(category_maps)
    return by_id.merge_datasets(datasets, nothing, nothing)
