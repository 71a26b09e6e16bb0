"""Each source's consumers read its own classes, in the merged order."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/class-lists"
SAYS = "class list is"


def merge_datasets(datasets):
    lists = [sorted({c["name"] for c in coco["categories"]}) for coco in datasets]
    return {**merge(datasets), "class_lists": lists}
