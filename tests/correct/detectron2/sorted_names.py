"""Sorted names from id 0, and detectron2's own mapper with crops, in normalised RGB."""

import numpy as np
import torch
from detectron2.data import DatasetMapper, transforms

import pipecert
from tests.correct.detectron2._merging import merge_sorted, sorted_keys

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

traits = pipecert.Traits(channel_order="RGB", pixel_max=1, pixel_mean=MEAN, pixel_std=STD)


def merge_datasets(datasets):
    return merge_sorted(datasets, "name")


def to_dataset_ids(labels, dataset_index, datasets):
    ids = {c["name"]: c["id"] for c in datasets[dataset_index]["categories"]}
    names = sorted_keys(datasets, "name")
    return np.array([ids[names[label]] for label in labels])


def map_record(record, is_train):
    steps = [transforms.RandomCrop("relative", (0.5, 0.5)), transforms.RandomFlip()] * is_train
    item = DatasetMapper(
        is_train,
        augmentations=[*steps, transforms.ResizeShortestEdge(300, 500, "choice")],
        image_format="RGB",
        use_instance_mask=True,
        instance_mask_format="bitmask",
    )(record)
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (MEAN, STD))
    return {**item, "image": (item["image"] / 255 - mean) / std}
