"""Hypothesis strategies for COCO data, for a team's own tests."""

from pipecert.harness.coco.strategies import (
    class_names,
    coco_dataset_lists,
    coco_datasets,
    keep_lists,
)

__all__ = ["class_names", "coco_dataset_lists", "coco_datasets", "keep_lists"]
