"""Two annotations with one box and class are taken for a duplicate."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/keeps-annotations"
SAYS = "share a box"


def merge_datasets(datasets):
    result = merge(datasets)
    unique = {(a["image_id"], a["category_id"], *a["bbox"]): a for a in result["annotations"]}
    return {**result, "annotations": list(unique.values())}
