"""sahi's `merge` of two dicts, applied in turn."""

from functools import reduce

from sahi.utils.coco import merge


def merge_datasets(datasets):
    return reduce(merge, datasets)
