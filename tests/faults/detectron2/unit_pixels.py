"""Pixels are in 0..1, and no trait says so."""

from detectron2.data import DatasetMapper

CAUGHT_BY = "detectron2/mapped-targets"
SAYS = "pixel_max=1"


def map_record(record, is_train):
    item = DatasetMapper(is_train, augmentations=[], image_format="BGR")(record)
    item["image"] = item["image"] / 255
    return item
