"""Which images are worth training on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

__all__ = ["RecordFilter"]

Annotation = Mapping[str, Any]

_CHART_KEYS = frozenset({"dp_x", "dp_y", "dp_I", "dp_U", "dp_V"})
_SURFACE_KEYS = frozenset({"dp_x", "dp_y", "dp_vertex", "ref_model"})
DENSEPOSE_KEYS = _CHART_KEYS | _SURFACE_KEYS


@dataclass(frozen=True, kw_only=True)
class RecordFilter:
    """A predicate on detectron2 dataset dicts: `filter(RecordFilter(mask_on=True), records)`.

    With `filter_empty` an image needs an annotation that is not a crowd. If any other option is
    on, one of those that are on must hold too, counted over all annotations, crowds included.

    | Option | Holds with | In a detectron2 config |
    |---|---|---|
    | `min_keypoints` | that many labelled keypoints; 0 is off | `MIN_KEYPOINTS_PER_IMAGE` |
    | `mask_on` | a non-empty `segmentation` | `MASK_ON` |
    | `densepose_on` | chart or surface-embedding points | `DENSEPOSE_ON` |

    `coarse_segm_trained_by_masks` lets a mask satisfy `densepose_on`, and does nothing without it.
    """

    filter_empty: bool = True
    min_keypoints: int = 0
    mask_on: bool = False
    densepose_on: bool = False
    coarse_segm_trained_by_masks: bool = False

    def __post_init__(self) -> None:
        count: object = self.min_keypoints
        if not isinstance(count, Integral) or self.min_keypoints < 0:
            raise ValueError(f"min_keypoints must be a whole number from 0, not {count!r}")

    def __call__(self, record: Mapping[str, Any]) -> bool:
        annotations: Sequence[Annotation] = record.get("annotations") or ()
        if self.filter_empty and all(annotation.get("iscrowd") for annotation in annotations):
            return False
        if not (self.min_keypoints or self.mask_on or self.densepose_on):
            return True
        if self.min_keypoints and sum(map(labelled_keypoints, annotations)) >= self.min_keypoints:
            return True
        masks_count = self.mask_on or (self.densepose_on and self.coarse_segm_trained_by_masks)
        if masks_count and any(map(_has_mask, annotations)):
            return True
        return bool(self.densepose_on) and any(map(_has_densepose, annotations))


def labelled_keypoints(annotation: Annotation) -> int:
    keypoints = annotation.get("keypoints")
    if keypoints is None:
        return 0
    if hasattr(keypoints, "reshape"):
        keypoints = keypoints.reshape(-1)
    return sum(1 for visibility in keypoints[2::3] if visibility > 0)


def _has_mask(annotation: Annotation) -> bool:
    mask = annotation.get("segmentation")
    if mask is None:
        return False
    # Some tools write [[]] for "no polygon". RLE dicts and bitmask arrays are masks as they are.
    return any(map(len, mask)) if isinstance(mask, list | tuple) else len(mask) > 0


def _has_densepose(annotation: Annotation) -> bool:
    return annotation.keys() >= _CHART_KEYS or annotation.keys() >= _SURFACE_KEYS
