"""The map is applied twice."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/category-maps"
SAYS = "followed in chains"


def merge_datasets(datasets, category_maps):
    maps = [{old: m.get(new, new) for old, new in m.items()} if m else m for m in category_maps]
    return merge(datasets, None, maps)
