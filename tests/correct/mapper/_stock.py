"""detectron2's own DatasetMapper, with every target switched on."""

from detectron2.data import DatasetMapper
from detectron2.data import transforms as T

from tests.correct.mapper._by_hand import OTHER_SIDE


def stock_mappers(training, **options):
    """The mapper for each value of `is_train`."""
    options = {
        "image_format": "BGR",
        "use_instance_mask": True,
        "use_keypoint": True,
        "keypoint_hflip_indices": OTHER_SIDE,
        **options,
    }
    return {
        True: DatasetMapper(True, augmentations=training, **options),
        False: DatasetMapper(False, augmentations=[T.ResizeShortestEdge(96, 160)], **options),
    }
