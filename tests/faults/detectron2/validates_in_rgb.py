"""Training images are BGR and validation images RGB, so red and blue classes swap."""

from detectron2.data import DatasetMapper

CAUGHT_BY = "detectron2/overfits"
SAYS = "another channel order"
OPTIONS = {"profile": "thorough"}


def map_record(record, is_train):
    order = "BGR" if is_train else "RGB"
    return DatasetMapper(is_train, augmentations=[], image_format=order)(record)
