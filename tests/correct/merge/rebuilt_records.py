"""Rebuilds every record: float32 boxes, masks as RLE bytes, renamed files, reversed order."""

import numpy as np
from pycocotools import mask


def _rle(segmentation, height, width):
    if isinstance(segmentation, list):
        return segmentation and mask.merge(mask.frPyObjects(segmentation, height, width))
    is_compressed = isinstance(segmentation["counts"], str)
    return segmentation if is_compressed else mask.frPyObjects(segmentation, height, width)


def merge_datasets(datasets):
    labels, images, annotations = {}, [], []
    for index, coco in enumerate(datasets):
        label = {
            c["id"]: labels.setdefault(c["name"], 10 * len(labels) + 5) for c in coco["categories"]
        }
        for image in coco["images"]:
            image_id = np.int64(len(images) * 3)
            images.append({**image, "id": image_id, "file_name": f"{index}/{image['file_name']}"})
            for old in (a for a in coco["annotations"] if a["image_id"] == image["id"]):
                annotations.append(
                    {
                        "id": len(annotations) + 100,
                        "image_id": image_id,
                        "category_id": label[old["category_id"]],
                        "bbox": np.array(old["bbox"], dtype=np.float32),
                        "segmentation": _rle(old["segmentation"], image["height"], image["width"]),
                        "keypoints": tuple(old.get("keypoints", [0] * 51)),
                        "iscrowd": bool(old["iscrowd"]),
                    }
                )
    categories = [{"id": key, "name": name} for name, key in labels.items()]
    return {
        "images": images[::-1],
        "annotations": annotations[::-1],
        "categories": categories[::-1],
    }
