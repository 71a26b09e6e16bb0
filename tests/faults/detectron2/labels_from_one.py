"""Labels leave room for a background class 0."""

from detectron2.data import DatasetMapper

CAUGHT_BY = "detectron2/mapped-targets"
SAYS = "map_record gave"


def map_record(record, is_train):
    item = DatasetMapper(is_train, augmentations=[], image_format="BGR")(record)
    if is_train:
        item["instances"].gt_classes += 1
    return item
