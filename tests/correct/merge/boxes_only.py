"""A merge for a box detector, which says that it leaves masks and keypoints out."""

import pipecert
from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

traits = pipecert.Traits(drops_masks=True, drops_keypoints=True)

_FIELDS = ("id", "image_id", "category_id", "bbox", "area", "iscrowd")


def merge_datasets(datasets):
    result = merge(datasets)
    boxes = [{key: each[key] for key in _FIELDS} for each in result["annotations"]]
    return {**result, "annotations": boxes}
