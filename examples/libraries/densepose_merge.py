"""DensePose's merging of categories, with WHITELISTED_CATEGORIES and CATEGORY_MAPS."""

import json
from uuid import uuid4

from densepose.data import build
from densepose.data.datasets.coco import CocoDatasetInfo, register_dataset
from detectron2.data import MetadataCatalog

import pipecert

traits = pipecert.Traits(merge_key="id", refuses_empty_datasets=True)


def merge_datasets(datasets, whitelists, category_maps, workdir):
    names = [uuid4().hex for _ in datasets]
    for name, coco, kept, mapping in zip(names, datasets, whitelists, category_maps, strict=True):
        (workdir / name).write_text(json.dumps(coco))
        register_dataset(CocoDatasetInfo(name, "", str(workdir / name)))
        MetadataCatalog.get(name).set(whitelisted_categories=kept, category_map=mapping or {})
    records = build.combine_detection_dataset_dicts(names)
    merged = build._merge_categories(names)
    return {
        "records": records,
        "thing_classes": [merged[key][0].mapped_name for key in sorted(merged)],
        "class_lists": [MetadataCatalog.get(name).thing_classes for name in names],
    }
