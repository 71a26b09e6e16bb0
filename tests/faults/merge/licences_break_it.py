"""Licences are joined in a set, which works only while there are none."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/keeps-annotations"
SAYS = "unhashable"


def merge_datasets(datasets):
    licenses = {entry for coco in datasets for entry in coco["licenses"]}
    return {**merge(datasets), "licenses": list(licenses)}
