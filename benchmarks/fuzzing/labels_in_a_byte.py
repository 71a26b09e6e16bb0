"""Labels pass through `uint8`, and wrap around above 256 classes. The code has no such number."""

import numpy as np

from benchmarks.fuzzing import trivial


def merge_datasets(datasets):
    merged = trivial.merge_datasets(datasets)
    labels = np.array([each["category_id"] - 1 for each in merged["annotations"]]).astype(np.uint8)
    for annotation, label in zip(merged["annotations"], labels.tolist(), strict=True):
        annotation["category_id"] = label + 1
    return merged
