"""height and width are those of the resized image."""

from detectron2.data import DatasetMapper

CAUGHT_BY = "detectron2/models-run"
SAYS = "another size than the image's own"


def map_record(record, is_train):
    item = DatasetMapper(is_train, augmentations=[], image_format="BGR")(record)
    if not is_train:
        item["image"] = item["image"][:, ::2, ::2]
        item["height"], item["width"] = item["image"].shape[1:]
    return item
