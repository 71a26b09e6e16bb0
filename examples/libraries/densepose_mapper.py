"""DensePose's DatasetMapper, with masks, keypoints and rotations."""

from densepose import add_densepose_config
from densepose.data.dataset_mapper import DatasetMapper
from detectron2.config import get_cfg

import pipecert

traits = pipecert.Traits(mask_format="bitmask")

_CFG = get_cfg()
add_densepose_config(_CFG)
_CFG.DATASETS.TRAIN = ["keypoints_coco_2017_train"]  # It names the left and right keypoints.
_CFG.MODEL.MASK_ON = _CFG.MODEL.KEYPOINT_ON = True
_CFG.MODEL.DENSEPOSE_ON = False  # It would download the body's symmetry maps.
_CFG.INPUT.MIN_SIZE_TRAIN, _CFG.INPUT.MIN_SIZE_TEST = (64, 96), 96
_CFG.INPUT.ROTATION_ANGLES = [0, -10, 10]
_MAPPERS = {is_train: DatasetMapper(_CFG, is_train) for is_train in (True, False)}


def map_record(record, is_train):
    return _MAPPERS[is_train](record)
