"""A merge by id, and detectron2's own loaders, which read their rank from the process group."""

from detectron2 import data

import pipecert
from tests.correct.detectron2._merging import merge_sorted, sorted_keys

traits = pipecert.Traits(merge_key="id")


def merge_datasets(datasets):
    return merge_sorted(datasets, "id")


def to_dataset_ids(labels, datasets):
    return map(sorted_keys(datasets, "id").__getitem__, labels)


def make_loader(records, is_train, batch_size):
    mapper = data.DatasetMapper(is_train, augmentations=[], image_format="BGR")
    if is_train:
        return data.build_detection_train_loader(
            records, mapper=mapper, total_batch_size=batch_size
        )
    return data.build_detection_test_loader(records, mapper=mapper)
