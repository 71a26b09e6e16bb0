"""The classes are collected from the annotations."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/label-space"
SAYS = "is missing"


def merge_datasets(datasets):
    result = merge(datasets)
    used = {annotation["category_id"] for annotation in result["annotations"]}
    result["categories"] = [c for c in result["categories"] if c["id"] in used]
    return result
