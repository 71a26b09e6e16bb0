"""Annotation ids are kept, though two splits both number from 0."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/sound-ids"
SAYS = "annotations have the id"


def merge_datasets(datasets):
    result = merge(datasets)
    ids = [a["id"] for coco in datasets for a in coco["annotations"]]
    for annotation, old in zip(result["annotations"], ids, strict=True):
        annotation["id"] = old
    return result
