"""Boxes that a crop cuts off are clipped and kept."""

from detectron2.data import DatasetMapper

CAUGHT_BY = "detectron2/mapped-targets"
SAYS = "which has no area"


def map_record(record, is_train):
    item = DatasetMapper(is_train, augmentations=[], image_format="BGR")(record)
    if is_train:
        item["image"] = item["image"][:, :, :32]
        item["instances"].gt_boxes.clip(item["image"].shape[1:])
    return item
