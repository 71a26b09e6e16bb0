"""Annotations are rebuilt without their keypoints."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/keeps-annotations"
SAYS = "no 'keypoints'"


def merge_datasets(datasets):
    result = merge(datasets)
    for annotation in result["annotations"]:
        annotation.pop("keypoints", None)
    return result
