"""The image is halved and the boxes are not."""

from detectron2.data import DatasetMapper

CAUGHT_BY = "detectron2/mapped-targets"
SAYS = "outside its"


def map_record(record, is_train):
    item = DatasetMapper(is_train, augmentations=[], image_format="BGR")(record)
    item["image"] = item["image"][:, ::2, ::2]
    return item
