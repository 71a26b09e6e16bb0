"""The repeat factors of d2go's WeightedCategoryTrainingSampler, read from the loader's sampler."""

from uuid import uuid4

from d2go.data.build import build_mapped_train_loader
from d2go.runner import GeneralizedRCNNRunner
from detectron2.data import DatasetCatalog

import pipecert

traits = pipecert.Traits(refuses_empty_datasets=True)

_CFG = GeneralizedRCNNRunner.get_default_cfg()
_CFG.DATALOADER.SAMPLER_TRAIN = "WeightedCategoryTrainingSampler"
_CFG.DATALOADER.FILTER_EMPTY_ANNOTATIONS = _CFG.DATALOADER.ASPECT_RATIO_GROUPING = False
_CFG.DATALOADER.NUM_WORKERS = _CFG.SEED = 0


def _register(coco):
    records = {image["id"]: {"annotations": []} for image in coco["images"]}
    for annotation in coco["annotations"]:
        records[annotation["image_id"]]["annotations"].append(annotation)
    name = uuid4().hex
    DatasetCatalog.register(name, lambda: list(records.values()))
    return name


def repeat_factors(datasets, threshold, dataset_weights):
    names = _CFG.DATASETS.TRAIN = [_register(coco) for coco in datasets]
    _CFG.DATASETS.TRAIN_REPEAT_FACTOR = list(zip(names, dataset_weights, strict=True))
    _CFG.DATALOADER.REPEAT_THRESHOLD = threshold
    sampler = build_mapped_train_loader(_CFG, mapper=dict).dataset.sampler
    return sampler._int_part + sampler._frac_part
