"""Refuses repeated class names, and does not declare it."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/sound-ids"
SAYS = "declare pipecert.Traits(refuses_repeated_names=True)"
OPTIONS = {"shrink_seconds": 30}


def merge_datasets(datasets):
    for coco in datasets:
        if len({each["name"] for each in coco["categories"]}) < len(coco["categories"]):
            raise ValueError("class names must be unique")
    return merge(datasets)
