"""Names are compared without regard to case or spaces."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/label-space"
SAYS = "is missing"


def merge_datasets(datasets):
    first = {}
    names = [[c["name"] for c in coco["categories"]] for coco in datasets]
    maps = [{n: first.setdefault(n.strip().lower(), n) for n in own} for own in names]
    return merge(datasets, None, maps)
