"""Boxes are divided by the image size."""

from detectron2.data import DatasetMapper

CAUGHT_BY = "detectron2/mapped-targets"
SAYS = "lies within one pixel"


def map_record(record, is_train):
    item = DatasetMapper(is_train, augmentations=[], image_format="BGR")(record)
    if is_train:
        item["instances"].gt_boxes.scale(1 / item["width"], 1 / item["height"])
    return item
