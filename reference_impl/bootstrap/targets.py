"""The usual steps from one image's predictions to a field of its ground truth."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from detectron2.structures import BitMasks, Boxes, Instances, Keypoints, ROIMasks

# From the predictions that passed the filter to one value for each, or None to set no field.
Target = Callable[[Instances], Any]


def boxes(predictions: Instances) -> Boxes:
    """`pred_boxes`, as they are."""
    return predictions.pred_boxes


def masks(predictions: Instances, threshold: float = 0.5) -> BitMasks | None:
    """`pred_masks` as bitmasks: (N, H, W) over the image, or (N, 1, M, M) over each box."""
    if not predictions.has("pred_masks"):
        return None
    predicted = predictions.pred_masks
    if isinstance(predicted, BitMasks):
        return predicted
    if predicted.dim() == 4:
        in_boxes = ROIMasks(predicted[:, 0].float())
        return in_boxes.to_bitmasks(predictions.pred_boxes, *predictions.image_size, threshold)
    if tuple(predicted.shape[1:]) != tuple(predictions.image_size):
        raise ValueError(
            f"pred_masks has the shape {tuple(predicted.shape)}, which is neither (N, 1, M, M) "
            f"nor (N, H, W) for an image of {tuple(predictions.image_size)}"
        )
    return BitMasks(predicted >= threshold)


def keypoints(predictions: Instances, min_score: float = 0.05) -> Keypoints | None:
    """`pred_keypoints`, visible from `min_score` upwards and unlabelled below it."""
    if not predictions.has("pred_keypoints"):
        return None
    points = predictions.pred_keypoints[..., :3].clone()
    labelled = points[..., 2] >= min_score
    points[..., 2] = 2
    points[~labelled] = 0
    return Keypoints(points)
