"""Boxes of a pixel or less are taken for noise."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/keeps-annotations"
SAYS = "annotation"


def merge_datasets(datasets):
    merged = merge(datasets)
    merged["annotations"] = [a for a in merged["annotations"] if min(a["bbox"][2:]) > 1]
    return merged
