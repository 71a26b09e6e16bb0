"""Move boxes, masks and keypoints along with their image. `moves` is a `TransformList`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from detectron2.data import transforms
from detectron2.structures import BitMasks, BoxMode, Keypoints, PolygonMasks, RotatedBoxes
from numpy.typing import NDArray
from pycocotools import mask as coco_masks

Annotation = Mapping[str, Any]
Size = tuple[int, ...]


def move_boxes(objects: Sequence[Annotation], moves: Any, size: Size) -> NDArray[np.float64]:
    """XYXY, clipped. A rotated box becomes the upright one around it."""
    boxes = np.array([_xyxy(a) for a in objects], dtype=np.float64).reshape(-1, 4)
    moved: NDArray[np.float64] = moves.apply_box(boxes) if objects else boxes
    return moved.clip(0, size[::-1] * 2)


def move_rotated_boxes(objects: Sequence[Annotation], moves: Any) -> RotatedBoxes:
    """By the centre and the two axes, since few of detectron2's transforms know rotated boxes."""
    if not objects:
        return RotatedBoxes(torch.zeros(0, 5))
    x, y, width, height, degrees = np.array([_xywha(a) for a in objects], dtype=np.float64).T
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    points = (x, y), (x + cos, y - sin), (x + sin, y + cos)
    centre, along, down = (moves.apply_coords(np.stack(xy, axis=1)) for xy in points)
    along, down = (along - centre).T, (down - centre).T
    columns = width * np.hypot(*along), height * np.hypot(*down), np.degrees(np.arctan2(*down))
    return RotatedBoxes(torch.from_numpy(np.column_stack([centre, *columns])))


def move_masks(
    given: list[Any], mask_format: str, moves: Any, original_size: Size, size: Size
) -> BitMasks | PolygonMasks:
    if mask_format == "polygon":
        if any(isinstance(segmentation, Mapping) for segmentation in given):
            raise ValueError('an RLE mask needs INPUT.MASK_FORMAT="bitmask"')
        return PolygonMasks([_move_polygons(polygons, moves) for polygons in given])
    masks = np.zeros((len(given), *size), dtype=bool)
    for mask, segmentation in zip(masks, given, strict=True):
        if isinstance(segmentation, Mapping):
            mask[:] = _move_rle(segmentation, moves, original_size)
        elif polygons := _move_polygons(segmentation, moves):
            mask[:] = coco_masks.decode(coco_masks.merge(coco_masks.frPyObjects(polygons, *size)))
    return BitMasks(torch.from_numpy(masks))


def move_keypoints(
    objects: Sequence[Annotation],
    moves: Any,
    size: Size,
    usual_flip: Sequence[int],
    flips: Mapping[int, Sequence[int]],
) -> Keypoints:
    """`flips` has the horizontal flip of each class that has one of its own."""
    points = np.zeros((len(objects), len(usual_flip), 3))
    is_flipped = sum(isinstance(move, transforms.HFlipTransform) for move in moves.transforms) % 2
    for row, annotation in zip(points, objects, strict=True):
        given = np.asarray(annotation.get("keypoints", ()), dtype=np.float64).reshape(-1)
        if not given.size:
            continue
        flip = flips.get(annotation["category_id"], usual_flip)
        if not given.size == row.size == 3 * len(flip):
            raise ValueError(
                f"{given.size / 3:g} keypoints, but keypoint_flip has {len(row)}. All classes need "
                "the same number: name them in each category's `keypoints`, or pass keypoint_flip"
            )
        row[:] = given.reshape(-1, 3)[list(flip) if is_flipped else slice(None)]
    if objects:
        xy = moves.apply_coords(points[..., :2].reshape(-1, 2).copy())
        points[..., :2] = xy.reshape(len(objects), -1, 2)
    inside = ((points[..., :2] >= 0) & (points[..., :2] <= size[::-1])).all(axis=2)
    points[~inside | (points[..., 2] == 0)] = 0
    return Keypoints(torch.from_numpy(points.astype(np.float32)))


def _xywha(annotation: Annotation) -> Sequence[float]:
    if annotation["bbox_mode"] == BoxMode.XYWHA_ABS:
        return list(annotation["bbox"])
    left, top, right, bottom = _xyxy(annotation)
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top, 0


def _xyxy(annotation: Annotation) -> Sequence[float]:
    box, mode = annotation["bbox"], annotation["bbox_mode"]
    if mode == BoxMode.XYWH_ABS:  # BoxMode.convert builds a tensor for each box.
        return box[0], box[1], box[0] + box[2], box[1] + box[3]
    converted: Sequence[float] = BoxMode.convert([*map(float, box)], mode, BoxMode.XYXY_ABS)
    return converted


def _move_polygons(polygons: Sequence[Any], moves: Any) -> list[NDArray[np.float64]]:
    corners = [np.array(p, dtype=np.float64).reshape(-1, 2) for p in polygons]
    moved = [points for points in corners if len(points) >= 3]
    for move in moves.transforms:
        if type(move) is transforms.CropTransform:
            moved = [part for points in moved for part in _cropped(points, move)]
        else:
            moved = move.apply_polygons(moved)
    return [points.reshape(-1) for points in moved]


def _cropped(points: NDArray[np.float64], crop: Any) -> list[NDArray[np.float64]]:
    """Clipping is slow, and only a polygon that crosses the edge needs it."""
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    x0, y0, x1, y1 = crop.x0, crop.y0, crop.x0 + crop.w, crop.y0 + crop.h
    if right <= x0 or bottom <= y0 or left >= x1 or top >= y1:
        return []
    if x0 <= left < right <= x1 and y0 <= top < bottom <= y1:
        return [crop.apply_coords(points)]
    import shapely

    if not shapely.is_valid(outline := shapely.polygons(points)):
        return list(crop.apply_polygons([points]))  # It mends the outline, in five times as long.
    parts = shapely.get_parts(shapely.clip_by_rect(outline, x0, y0, x1, y1))
    return [crop.apply_coords(shapely.get_coordinates(part)[:-1]) for part in parts]


def _move_rle(rle: Mapping[str, Any], moves: Any, original_size: Size) -> NDArray[Any]:
    if tuple(rle["size"]) != original_size:
        raise ValueError(f"an RLE mask of size {rle['size']} lies on an image of {original_size}")
    if isinstance(rle["counts"], list):
        rle = coco_masks.frPyObjects(dict(rle), *original_size)
    # Padding fills a mask with 255, which means "ignore" in semantic labels but not here.
    moved: NDArray[Any] = moves.apply_segmentation(coco_masks.decode(dict(rle))) == 1
    return moved
