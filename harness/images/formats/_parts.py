"""What several formats have in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pipecert.harness.images.layout import Array
from pipecert.harness.images.outputs import as_array

_IMAGE_KEYS = ("image", "images", "img")
_TARGET_KEYS = ("label", "labels", "target", "targets", "mask", "masks")


def is_images(value: Any) -> bool:
    """Whether it is a stack of images, or a list of images with as many channels each."""
    if hasattr(value, "shape"):
        return len(value.shape) == 4
    if not isinstance(value, list | tuple) or not value:
        return False
    shapes = [tuple(getattr(each, "shape", ())) for each in value]
    return all(len(shape) == 3 and min(shape) == min(shapes[0]) for shape in shapes)


def columns(batch: Any) -> list[Any]:
    """`(images, targets, ...)`, also from a list of `(image, target, ...)`. Else nothing."""
    if isinstance(batch, Mapping):
        batch = _in_order(batch)
    if not isinstance(batch, list | tuple) or not batch:
        return []
    if len(batch) > 1 and is_images(batch[0]) and hasattr(batch[1], "__len__"):
        return list(batch)
    if all(isinstance(row, list | tuple) and len(row) > 1 for row in batch):
        turned = list(zip(*batch, strict=False))
        return turned if is_images(turned[0]) else []
    return []


def _in_order(batch: Mapping[str, Any]) -> list[Any]:
    """The images and targets of a dict, unless more than one field could be the target."""
    images = [name for name in batch if name in _IMAGE_KEYS]
    targets = [name for name in batch if name in _TARGET_KEYS]
    if len(images) != 1 or len(targets) != 1:
        return []
    rest = (batch[name] for name in batch if name not in images + targets)
    has_more = any(getattr(each, "ndim", 0) > 1 or _holds_arrays(each) for each in rest)
    return [] if has_more else [batch[images[0]], batch[targets[0]]]


def _holds_arrays(values: Any) -> bool:
    return isinstance(values, list | tuple) and any(getattr(v, "ndim", 0) > 1 for v in values)


def are_dicts(values: Any) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(v, Mapping) for v in values)


def from_fractions(boxes: Any, height: float, width: float) -> Array:
    """XYXY pixels, from centres and sizes as fractions."""
    centres, sizes = np.hsplit(as_array(boxes).astype(np.float64).reshape(-1, 4), 2)
    corners: Array = np.hstack([centres - sizes / 2, centres + sizes / 2])
    return corners * [width, height, width, height]


def size_within(is_real: Any) -> tuple[int, int]:
    """The height and width of an image without its padding."""
    is_real = as_array(is_real)
    return int(is_real.any(axis=1).sum()), int(is_real.any(axis=0).sum())


def type_name(values: Any) -> str:
    return str(getattr(values, "dtype", type(values).__name__)).removeprefix("torch.")


def label_objection(framework: str, labels: Any, first: int = 0) -> tuple[str, str] | None:
    """A loss takes labels as int64, and none below `first`."""
    if labels is None or not len(labels):
        return None
    if type_name(labels) != "int64":
        cause = f"{framework} takes labels as an int64 tensor only."
        return f"the labels have type {type_name(labels)}", cause
    if (lowest := int(as_array(labels).min())) < first:
        reason = "takes label 0 for the background" if first else "counts labels from 0"
        return f"an object has the label {lowest}", f"{framework} {reason}."
    return None
