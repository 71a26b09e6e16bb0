"""An image-by-class matrix in float32, with the factors normalised to sum to 1."""

import numpy as np


def dataset_factors(coco, threshold):
    rows = {image["id"]: row for row, image in enumerate(coco["images"])}
    columns = {category["id"]: column for column, category in enumerate(coco["categories"])}
    holds = np.zeros((len(rows), len(columns)), dtype=np.float32)
    for annotation in coco["annotations"]:
        holds[rows[annotation["image_id"]], columns[annotation["category_id"]]] = 1
    frequency = np.maximum(holds.sum(axis=0), 1) / max(len(rows), 1)
    return (holds * np.sqrt(threshold / frequency)).max(axis=1, initial=1)


def repeat_factors(datasets, threshold, dataset_weights):
    pairs = zip(datasets, dataset_weights, strict=True)
    factors = np.concatenate([dataset_factors(coco, threshold) * weight for coco, weight in pairs])
    return factors / factors.sum()
