"""d2go's dataset mapper and its weighted training loader, with crops, masks and keypoints."""

from uuid import uuid4

from d2go.data.build import build_d2go_train_loader
from d2go.data.dataset_mappers.build import build_dataset_mapper
from d2go.runner import GeneralizedRCNNRunner
from detectron2.data import DatasetCatalog, build_detection_test_loader

_CFG = GeneralizedRCNNRunner.get_default_cfg()
_CFG.DATASETS.TRAIN = ["keypoints_coco_2017_train"]  # It names the left and right keypoints.
_CFG.MODEL.MASK_ON = _CFG.MODEL.KEYPOINT_ON = _CFG.INPUT.CROP.ENABLED = True
_CFG.INPUT.MIN_SIZE_TRAIN, _CFG.INPUT.MIN_SIZE_TEST = (64, 96), 96
_CFG.DATALOADER.SAMPLER_TRAIN = "WeightedTrainingSampler"
_CFG.DATALOADER.FILTER_EMPTY_ANNOTATIONS = False
_CFG.MODEL.ROI_KEYPOINT_HEAD.MIN_KEYPOINTS_PER_IMAGE = 0
_MAPPERS = {is_train: build_dataset_mapper(_CFG, is_train) for is_train in (True, False)}


def map_record(record, is_train):
    return _MAPPERS[is_train](record)


def make_loader(records, is_train, batch_size, workers, seed):
    if not is_train:
        return build_detection_test_loader(records, mapper=_MAPPERS[False], num_workers=workers)
    name = uuid4().hex
    DatasetCatalog.register(name, lambda: records)
    _CFG.DATASETS.TRAIN, _CFG.SEED = [name], seed
    _CFG.SOLVER.IMS_PER_BATCH, _CFG.DATALOADER.NUM_WORKERS = batch_size, workers
    return build_d2go_train_loader(_CFG, _MAPPERS[True])
