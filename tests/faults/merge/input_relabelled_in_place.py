"""The new labels are written into the caller's annotations."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/inputs-unchanged"
SAYS = "['category_id'] was"


def merge_datasets(datasets):
    result = merge(datasets)
    originals = [a for coco in datasets for a in coco["annotations"]]
    for original, annotation in zip(originals, result["annotations"], strict=True):
        original["category_id"] = annotation["category_id"]
    return result
