"""Turn a detectron2 record into a model input. Importing this module imports detectron2."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.data import detection_utils, transforms
from detectron2.structures import BitMasks, Boxes, BoxMode, Instances, Keypoints, PolygonMasks
from detectron2.utils.file_io import PathManager
from numpy.typing import NDArray
from PIL import Image, ImageOps
from pycocotools import mask as coco_masks

from pipecert.reference_impl.suggestions import unknown_name

__all__ = ["COCO_KEYPOINT_FLIP", "DetectionMapper", "ImageError"]

COCO_KEYPOINT_FLIP = (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15)

_IMAGE_FORMATS = ("BGR", "RGB", "L", "YUV-BT.601")
_MASK_FORMATS = ("polygon", "bitmask")
_EXIF_ORIENTATION = 274

Annotation = Mapping[str, Any]


class ImageError(OSError):
    """A record's image is missing, unreadable or not of the size that the record states."""


class DetectionMapper:
    """Reads a record's image, augments it, and moves every target along with it.

    `augmentations` are detectron2's, and always see RGB. With `masks` or `keypoints`, an
    annotation that has none gets an empty one, so datasets with and without them can be mixed.
    `keypoint_flip[i]` is the keypoint that takes place `i` after a horizontal flip.
    `recompute_boxes` tightens each box to what a crop left of its mask.
    """

    def __init__(
        self,
        *,
        is_train: bool,
        augmentations: Sequence[Any] = (),
        image_format: str = "BGR",
        masks: bool = False,
        mask_format: str = "polygon",
        keypoints: bool = False,
        keypoint_flip: Sequence[int] = COCO_KEYPOINT_FLIP,
        recompute_boxes: bool = False,
        proposal_topk: int | None = None,
    ) -> None:
        if image_format not in _IMAGE_FORMATS:
            raise ValueError(unknown_name("INPUT.FORMAT", image_format, _IMAGE_FORMATS))
        if mask_format not in _MASK_FORMATS:
            raise ValueError(unknown_name("INPUT.MASK_FORMAT", mask_format, _MASK_FORMATS))
        if recompute_boxes and not masks:
            raise ValueError("recompute_boxes needs masks=True")
        self._is_train = is_train
        self._augmentations = transforms.AugmentationList(list(augmentations))
        self._image_format = image_format
        self._masks = masks
        self._mask_format = mask_format
        self._keypoint_flip = list(keypoint_flip) if keypoints else None
        self._recompute_boxes = recompute_boxes
        self._proposal_topk = proposal_topk

    @classmethod
    def from_config(
        cls, cfg: Any, *, is_train: bool, keypoint_flip: Sequence[int] = COCO_KEYPOINT_FLIP
    ) -> DetectionMapper:
        """The mapper that a detectron2 config describes."""
        augmentations = detection_utils.build_augmentation(cfg, is_train)
        crops = is_train and cfg.INPUT.CROP.ENABLED
        if crops:
            augmentations.insert(0, transforms.RandomCrop(cfg.INPUT.CROP.TYPE, cfg.INPUT.CROP.SIZE))
        topk = cfg.DATASETS[f"PRECOMPUTED_PROPOSAL_TOPK_{'TRAIN' if is_train else 'TEST'}"]
        return cls(
            is_train=is_train,
            augmentations=augmentations,
            image_format=cfg.INPUT.FORMAT,
            masks=cfg.MODEL.MASK_ON,
            mask_format=cfg.INPUT.MASK_FORMAT,
            keypoints=cfg.MODEL.KEYPOINT_ON,
            keypoint_flip=keypoint_flip,
            recompute_boxes=crops and cfg.MODEL.MASK_ON,
            proposal_topk=topk if cfg.MODEL.LOAD_PROPOSALS else None,
        )

    def __call__(self, record: Mapping[str, Any]) -> dict[str, Any]:
        output = dict(record)
        annotations = output.pop("annotations", None)
        pixels = _read_upright(record)
        output["height"], output["width"] = original_size = pixels.shape[:2]
        labels = output.pop("sem_seg_file_name", None)
        if labels is not None:
            labels = detection_utils.read_image(labels, "L").squeeze(2)
        inputs = transforms.AugInput(pixels, sem_seg=labels)
        moves = self._augmentations(inputs)
        size = inputs.image.shape[:2]
        output["image"] = _as_tensor(inputs.image, self._image_format)
        if labels is not None:
            output["sem_seg"] = torch.from_numpy(inputs.sem_seg.astype(np.int64))
        if self._proposal_topk is not None:
            detection_utils.transform_proposals(
                output, size, moves, proposal_topk=self._proposal_topk
            )
        if self._is_train and annotations is not None:
            objects = [a for a in annotations if not a.get("iscrowd", 0)]
            try:
                output["instances"] = self._instances(objects, moves, original_size, size)
            except ValueError as error:
                raise ValueError(f"annotations of {record['file_name']}: {error}") from error
        return output

    def _instances(
        self,
        objects: list[Annotation],
        moves: Any,
        original_size: tuple[int, ...],
        size: tuple[int, int],
    ) -> Instances:
        boxes = np.array([_xyxy(a) for a in objects], dtype=np.float64).reshape(-1, 4)
        boxes = (moves.apply_box(boxes) if objects else boxes).clip(0, size[::-1] * 2)
        classes = np.array([a["category_id"] for a in objects], dtype=np.int64)
        keep = (boxes[:, 2:] - boxes[:, :2] > 1e-5).all(axis=1)
        instances = Instances(size, gt_classes=torch.from_numpy(classes))
        if self._masks:
            given = [a.get("segmentation") or [] for a in objects]
            instances.gt_masks = self._move_masks(given, moves, original_size, size)
            had_mask = np.array([len(segmentation) > 0 for segmentation in given], dtype=bool)
            has_mask = instances.gt_masks.nonempty().numpy().astype(bool)
            keep &= has_mask | ~had_mask
            if self._recompute_boxes and has_mask.any():
                tight = instances.gt_masks[torch.from_numpy(has_mask)].get_bounding_boxes()
                boxes[has_mask] = tight.tensor.numpy().clip(0, size[::-1] * 2)
                keep &= (boxes[:, 2:] - boxes[:, :2] > 1e-5).all(axis=1)
        instances.gt_boxes = Boxes(torch.from_numpy(boxes.astype(np.float32)))
        if self._keypoint_flip is not None:
            instances.gt_keypoints = _move_keypoints(objects, moves, size, self._keypoint_flip)
        return instances if keep.all() else instances[torch.from_numpy(keep)]

    def _move_masks(
        self, given: list[Any], moves: Any, original_size: tuple[int, ...], size: tuple[int, int]
    ) -> BitMasks | PolygonMasks:
        if self._mask_format == "polygon":
            if any(isinstance(segmentation, Mapping) for segmentation in given):
                raise ValueError('an RLE mask needs INPUT.MASK_FORMAT="bitmask"')
            return PolygonMasks([_move_polygons(polygons, moves) for polygons in given])
        masks = np.zeros((len(given), *size), dtype=bool)
        for mask, segmentation in zip(masks, given, strict=True):
            if isinstance(segmentation, Mapping):
                mask[:] = _move_rle(segmentation, moves, original_size)
            elif polygons := _move_polygons(segmentation, moves):
                mask[:] = coco_masks.decode(
                    coco_masks.merge(coco_masks.frPyObjects(polygons, *size))
                )
        return BitMasks(torch.from_numpy(masks))


def _read_upright(record: Mapping[str, Any]) -> NDArray[np.uint8]:
    path = str(record["file_name"])
    try:
        with PathManager.open(path, "rb") if "://" in path else Path(path).open("rb") as file:
            image: Image.Image = Image.open(file)
            image.load()
            image = _upright(image)
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except FileNotFoundError:
        raise ImageError(f"the image {path} is missing; check the dataset's image root") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise ImageError(f"the image {path} cannot be read: {error}") from error
    stated = record.get("width", image.width), record.get("height", image.height)
    if stated != image.size:
        hint = "; its EXIF orientation may have been ignored" if stated == image.size[::-1] else ""
        raise ImageError(
            f"the image {path} is {image.width}x{image.height}, "
            f"but its record says {stated[0]}x{stated[1]}{hint}"
        )
    return pixels


def _upright(image: Image.Image) -> Image.Image:
    try:
        turned = image.getexif().get(_EXIF_ORIENTATION, 1) != 1
    except Exception:  # Cameras write broken EXIF blocks, and Pillow fails on them in many ways.
        return image
    if turned:
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _as_tensor(rgb: NDArray[Any], image_format: str) -> torch.Tensor:
    if image_format not in ("BGR", "RGB"):
        picture = Image.fromarray(rgb.clip(0, 255).astype(np.uint8))
        rgb = detection_utils.convert_PIL_to_numpy(picture, image_format)
    # One copy turns the axes and the channels; turning channels earlier costs a slow second one.
    planes = rgb.transpose(2, 0, 1)
    return torch.from_numpy((planes[::-1] if image_format == "BGR" else planes).copy())


def _xyxy(annotation: Annotation) -> Sequence[float]:
    box, mode = annotation["bbox"], annotation["bbox_mode"]
    if mode == BoxMode.XYWH_ABS:  # BoxMode.convert builds a tensor for each box.
        return box[0], box[1], box[0] + box[2], box[1] + box[3]
    converted: Sequence[float] = BoxMode.convert(list(box), mode, BoxMode.XYXY_ABS)
    return converted


def _move_polygons(polygons: Sequence[Any], moves: Any) -> list[NDArray[np.float64]]:
    corners = [np.array(p, dtype=np.float64).reshape(-1, 2) for p in polygons]
    moved = moves.apply_polygons([points for points in corners if len(points) >= 3])
    return [points.reshape(-1) for points in moved]


def _move_rle(rle: Mapping[str, Any], moves: Any, original_size: tuple[int, ...]) -> NDArray[Any]:
    if tuple(rle["size"]) != original_size:
        raise ValueError(f"an RLE mask of size {rle['size']} lies on an image of {original_size}")
    if isinstance(rle["counts"], list):
        rle = coco_masks.frPyObjects(dict(rle), *original_size)
    # Padding fills a mask with 255, which means "ignore" in semantic labels but not here.
    moved: NDArray[Any] = moves.apply_segmentation(coco_masks.decode(dict(rle))) == 1
    return moved


def _move_keypoints(
    objects: list[Annotation], moves: Any, size: tuple[int, int], flip: list[int]
) -> Keypoints:
    points = np.zeros((len(objects), len(flip), 3))
    for row, annotation in zip(points, objects, strict=True):
        given = np.asarray(annotation.get("keypoints", ()), dtype=np.float64).reshape(-1)
        if given.size not in (0, row.size):
            raise ValueError(f"{given.size / 3:g} keypoints, but keypoint_flip has {len(flip)}")
        if given.size:
            row[:] = given.reshape(-1, 3)
    if objects:
        xy = moves.apply_coords(points[..., :2].reshape(-1, 2).copy())
        points[..., :2] = xy.reshape(len(objects), -1, 2)
    inside = ((points[..., :2] >= 0) & (points[..., :2] <= size[::-1])).all(axis=2)
    points[~inside | (points[..., 2] == 0)] = 0
    if sum(isinstance(move, transforms.HFlipTransform) for move in moves.transforms) % 2:
        points = points[:, flip]
    return Keypoints(torch.from_numpy(points.astype(np.float32)))
