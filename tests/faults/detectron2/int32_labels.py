"""Labels are int32, which the loss does not take."""

from detectron2.data import DatasetMapper

CAUGHT_BY = "detectron2/models-run"
SAYS = "cannot run on the batch"


def map_record(record, is_train):
    item = DatasetMapper(is_train, augmentations=[], image_format="BGR")(record)
    if is_train:
        item["instances"].gt_classes = item["instances"].gt_classes.int()
    return item
