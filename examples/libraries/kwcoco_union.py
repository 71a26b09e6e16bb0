"""kwcoco's `union` and `remove_categories`."""

import tempfile
from pathlib import Path

from kwcoco import CocoDataset

import pipecert

traits = pipecert.Traits(shared_label_space=False, refuses_repeated_names=True)


def merge_datasets(datasets):
    return CocoDataset.union(*map(CocoDataset, datasets)).dataset


def write_filtered_json(source, keep, workdir):
    coco = CocoDataset(source)
    coco.remove_categories([key for key, each in coco.cats.items() if each["name"] not in keep])
    target = Path(tempfile.mkdtemp(dir=workdir), "filtered.json")
    coco.dump(target)
    return target
