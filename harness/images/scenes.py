"""A painted image, and the record that describes it."""

from __future__ import annotations

import pickle
import random
import zlib
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from PIL import Image
from pycocotools import mask as coco_masks

from pipecert.harness.checks.declaring import Positive
from pipecert.harness.images.layout import Array, Layout, extent, layout_of
from pipecert.harness.images.painting import Record, box_mode

# Objects are brighter in every channel, so they outlast any change of hue. One colour is warm
# and the other cool, which shows the channel order. Usual padding is far from both.
OBJECT_COLOUR = (250, 220, 175)
GROUND_COLOUR = (45, 70, 100)

KEYPOINT_NAMES = (
    "nose",
    *(
        f"{side} {part}"
        for part in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
LEFT_FOR_RIGHT = [0, *(i + 1 if i % 2 else i - 1 for i in range(1, len(KEYPOINT_NAMES)))]

_EXIF_ORIENTATION = 274
# How the pixels are stored so that a viewer who obeys the orientation sees them upright.
_STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


class Scene(msgspec.Struct, frozen=True, dict=True, omit_defaults=True, forbid_unknown_fields=True):
    """`columns` x `rows` objects on an image. With an EXIF `orientation` it is a JPEG file.

    The objects are of `classes`. Annotations may list them all as crowds, or list nothing.
    """

    width: Positive
    height: Positive
    columns: Positive = 4
    rows: Positive = 3
    variant: int = 0
    rle: bool = False
    crowd: bool = False
    xyxy: bool = False
    mode: Literal["RGB", "L", "RGBA"] = "RGB"
    orientation: int | None = None
    classes: tuple[int, ...] = (0, 1, 2)
    lists: Literal["objects", "crowds", "nothing"] = "objects"

    def describe(self) -> str:
        kind = {"RGB": "", "L": " grey", "RGBA": " RGBA"}[self.mode]
        extras = [
            f"EXIF orientation {self.orientation}" if self.orientation else "",
            "RLE masks" if self.rle else "",
            "one a crowd" if self.crowd else "",
            "XYXY boxes" if self.xyxy else "",
        ]
        start = f"a {self.width}x{self.height}{kind} image with {len(self.layout)} objects"
        return ", ".join([start, *filter(None, extras)])

    @property
    def layout(self) -> Layout:
        return layout_of(self.columns, self.rows, self.variant)

    @cached_property
    def cell(self) -> Array:
        """The width and height in pixels of one cell of the layout."""
        return np.array([self.width / self.columns, self.height / self.rows])

    @cached_property
    def boxes(self) -> Array:
        return extent(self.layout.corners * self.cell)

    @cached_property
    def labels(self) -> list[int]:
        rng = random.Random(self.variant)
        labels = [0]
        while len(labels) < len(self.layout):  # Neighbours differ, so a shift by one shows.
            labels.append((labels[-1] + 1 + (rng.random() < 0.5)) % len(self.classes))
        return [self.classes[label] for label in labels]

    @cached_property
    def keypoints(self) -> Array:
        """Inside each object, with left and right on opposite sides, and one or two unlabelled."""
        hubs, corners = self.layout.hubs[:, None], self.layout.corners
        spokes = [(pair + 4 * side) % 8 for pair in range(8) for side in range(2)]
        reach = np.repeat([0.8, 0.5], 8)[:, None]
        xy = np.concatenate([hubs, hubs + reach * (corners[:, spokes] - hubs)], axis=1) * self.cell
        points = np.concatenate([xy, np.full((*xy.shape[:2], 1), 2.0)], axis=-1)
        for index, row in enumerate(points):
            row[(5 * index + 2) % 17, 2] = 1
            row[[(3 * index + 1) % 17, (7 * index + 1) % 17]] = 0
        return points

    def is_crowd(self, index: int) -> bool:
        """Whether an object is not listed as one to train on."""
        return (self.crowd and index == 1) or self.lists != "objects"

    def record(self, folder: Path) -> Record:
        """A new record of this scene. Its image is painted into `folder` unless it is there."""
        record, mode = self.plain_record(folder), box_mode("XYXY_ABS" if self.xyxy else "XYWH_ABS")
        return record | {"annotations": [a | {"bbox_mode": mode} for a in record["annotations"]]}

    def plain_record(self, folder: Path) -> Record:
        """Without `bbox_mode`, which is detectron2's and slow to import."""
        looks = (self.width, self.height, self.columns, self.rows, self.variant, self.mode)
        name = "-".join(map(str, ("scene", *looks, self.orientation or 0)))
        path = folder / f"{name}.{'jpg' if self.orientation else 'png'}"
        if not path.exists():
            self._paint(path)
        return {
            "file_name": str(path),
            "image_id": zlib.crc32(repr(self).encode()) >> 1,
            "height": self.height,
            "width": self.width,
            "annotations": pickle.loads(_pickled_annotations(self)),
        }

    def annotations(self) -> list[dict[str, Any]]:
        if self.lists == "nothing":
            return []
        boxes = self.boxes.copy()
        if not self.xyxy:
            boxes[:, 2:] -= boxes[:, :2]
        return [
            {
                "bbox": box.tolist(),
                "category_id": self.labels[index],
                "iscrowd": int(self.is_crowd(index)),
                "segmentation": self._rle(index) if self.rle else self._polygons(index),
                "keypoints": self.keypoints[index].ravel().tolist(),
            }
            for index, box in enumerate(boxes)
        ]

    def _polygons(self, index: int) -> list[list[float]]:
        hub, corners = self.layout.hubs[index], self.layout.corners[index]
        halves = [[hub, *corners[:5]], [hub, *corners[4:], corners[0]]]
        return [
            np.multiply(part, self.cell).ravel().tolist()
            for part in (halves if index % 2 else [corners])
        ]

    def _rle(self, index: int) -> dict[str, Any]:
        outline = (self.layout.corners[index] * self.cell).ravel().tolist()
        (rle,) = coco_masks.frPyObjects([outline], self.height, self.width)
        return {"size": [self.height, self.width], "counts": rle["counts"].decode()}

    def picture(self) -> Image.Image:
        """Upright, in RGB."""
        grid = np.meshgrid(np.arange(self.width) + 0.5, np.arange(self.height) + 0.5)
        _, distance, _ = self.layout.nearest(np.stack(grid, axis=-1).reshape(-1, 2) / self.cell)
        cover = (255 * (0.5 - distance * self.cell.mean()).clip(0, 1)).round().astype(np.uint8)
        image = Image.new("RGB", (self.width, self.height), GROUND_COLOUR)
        image.paste(OBJECT_COLOUR, mask=Image.fromarray(cover.reshape(self.height, self.width)))
        return image

    def _paint(self, path: Path) -> None:
        image = self.picture().convert(self.mode)
        if not self.orientation:
            image.save(path, compress_level=1)
            return
        if self.orientation in _STORED:
            image = image.transpose(_STORED[self.orientation])
        exif = Image.Exif()
        exif[_EXIF_ORIENTATION] = self.orientation
        image.save(path, quality=95, subsampling=0, exif=exif)


@lru_cache(maxsize=512)
def _pickled_annotations(scene: Scene) -> bytes:
    """A loader's checks list the same scenes again and again."""
    return pickle.dumps(scene.annotations())
