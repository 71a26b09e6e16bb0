"""detectron2's samplers, repeat factors, record filter, mapper and loaders."""

import torch
from detectron2.data import DatasetMapper, build, samplers
from detectron2.data import transforms as T
from detectron2.data.detection_utils import create_keypoint_hflip_indices

_COMMON = {
    "image_format": "BGR",
    "use_instance_mask": True,
    "use_keypoint": True,
    "keypoint_hflip_indices": create_keypoint_hflip_indices("keypoints_coco_2017_train"),
}
_RESIZE = T.ResizeShortestEdge(96, 160)
_TRAINING = [T.RandomCrop("relative_range", (0.7, 0.7)), _RESIZE, T.RandomFlip()]
_MAPPERS = {
    True: DatasetMapper(True, augmentations=_TRAINING, recompute_boxes=True, **_COMMON),
    False: DatasetMapper(False, augmentations=[_RESIZE], **_COMMON),
}


def repeat_factors(datasets, threshold):
    from_frequency = samplers.RepeatFactorTrainingSampler.repeat_factors_from_category_frequency
    factors = []
    for coco in datasets:
        records = [
            {"annotations": [a for a in coco["annotations"] if a["image_id"] == image["id"]]}
            for image in coco["images"]
        ]
        factors += from_frequency(records, threshold).tolist()
    return factors


def make_sampler(weights, size, seed):
    if weights is None:
        return samplers.TrainingSampler(size, seed=seed)
    return samplers.RepeatFactorTrainingSampler(torch.tensor(weights), seed=seed)


def make_eval_sampler(size):
    return samplers.InferenceSampler(size)


def keep_record(record, min_keypoints):
    kept = build.filter_images_with_only_crowd_annotations([record])
    if min_keypoints:
        kept = build.filter_images_with_few_keypoints(kept, min_keypoints)
    return bool(kept)


def map_record(record, is_train):
    return _MAPPERS[is_train](record)


def make_loader(records, is_train, batch_size, workers, seed):
    common = {"mapper": _MAPPERS[is_train], "num_workers": workers}
    if not is_train:
        return build.build_detection_test_loader(records, **common)
    sampler = samplers.TrainingSampler(len(records), seed=seed)
    return build.build_detection_train_loader(
        records, sampler=sampler, total_batch_size=batch_size, **common
    )
