"""The inputs of the mapper suite."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from hypothesis import strategies as st
from msgspec.structs import replace

from pipecert.harness.checks.declaring import Case, Natural
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.contract.pipeline import Shape
from pipecert.harness.images.mapped import HOOK
from pipecert.harness.images.painting import Record, box_mode, paint_record
from pipecert.harness.images.scenes import KEYPOINT_NAMES, Scene

WIDE = Scene(256, 192)
TALL = Scene(171, 238, 3, 4, variant=1)
LARGE = Scene(640, 427, variant=2)
_DRAWN = (WIDE, TALL, Scene(200, 200, 3, 3, variant=3), Scene(333, 150, 5, 2, variant=4))
_IMAGES_PER_FILE = 12


class SceneCase(Case):
    """A scene, and the seed of the global generators when it is mapped."""

    scene: Scene
    seed: Natural = 0
    is_train: bool = True

    def describe(self) -> str:
        return f"{self.scene.describe()}   {mode_of(self.is_train)}   seed {self.seed}"

    def smaller(self) -> Iterator[Self]:
        scene = self.scene
        for simpler in ({"columns": 2, "rows": 2}, {"crowd": False}, {"rle": False}):
            if (variant := replace(scene, **simpler)) != scene:
                yield replace(self, scene=variant)

    def fits(self, shape: Shape) -> bool:
        return self.is_train in modes(shape) and (takes_rle(shape) or not self.scene.rle)


class RecordCase(Case):
    """A record. Its `bbox_mode` is XYWH, and its image is painted if there is no such file."""

    record: dict[str, Any]
    is_train: bool = True

    def describe(self) -> str:
        record = self.record
        name = record.get("file_name") or "a painted image"
        size, count = f"{record['width']}x{record['height']}", len(record["annotations"])
        return f"{name}, {size}, with {count} objects   {mode_of(self.is_train)}"

    def smaller(self) -> Iterator[Self]:
        annotations = self.record["annotations"]
        for part in (annotations[: len(annotations) // 2], annotations[len(annotations) // 2 :]):
            if 0 < len(part) < len(annotations):
                yield replace(self, record={**self.record, "annotations": part})

    def fits(self, shape: Shape) -> bool:
        return self.is_train in modes(shape)

    def on_disk(self, folder: Path) -> Record:
        annotations = [{**a, "bbox_mode": box_mode()} for a in self.record["annotations"]]
        record = {**self.record, "annotations": annotations}
        is_there = Path(record.get("file_name", "")).is_file()
        return record if is_there else paint_record(record, folder / "image.png")


def mode_of(is_train: bool) -> str:
    return "training" if is_train else "validation"


def modes(shape: Shape) -> tuple[bool, ...]:
    """The values of `is_train` to try. A mapper that does not ask is one for training."""
    return (True, False) if shape.names(HOOK, "is_train") else (True,)


def takes_rle(shape: Shape) -> bool:
    return shape.traits.mask_format == "bitmask"


def training_cases(shape: Shape) -> st.SearchStrategy[SceneCase]:
    return _training_cases(takes_rle(shape))


@functools.cache
def _training_cases(rle: bool) -> st.SearchStrategy[SceneCase]:
    # The mapper's own dice matter most, so every case has a seed of its own.
    def case(number: int) -> SceneCase:
        scene = replace(_DRAWN[number % 4], crowd=number % 3 == 2, rle=rle and number % 5 > 2)
        return SceneCase(scene, number)

    return st.integers(0, 2**24).map(case)


def scene_cases(shape: Shape, *scenes: Scene, seeds: int = 1) -> list[SceneCase]:
    """Each scene that the pipeline can take, in training with several seeds and in validation."""
    return [
        SceneCase(scene, seeds * place + seed, is_train)
        for is_train in modes(shape)
        for place, scene in enumerate(scenes)
        for seed in range(seeds if is_train else 1)
        if takes_rle(shape) or not scene.rle
    ]


def record_cases(shape: Shape) -> list[RecordCase]:
    """Objects that painted scenes lack: at the borders, filling the image, and sharing a box."""
    boxes = [[0, 0, 700, 650], [0, 0, 90, 70], [610, 550, 90, 100], [300.5, 200.25, 80, 60]]
    annotations = [
        box_annotation({"bbox": box}, i % 3) for i, box in enumerate([*boxes, boxes[-1]])
    ]
    record = {"image_id": 1, "width": 700, "height": 650, "annotations": annotations}
    crowds = {**record, "annotations": [{**annotations[0], "iscrowd": 1}, annotations[3]]}
    records = (record, crowds, {**record, "annotations": []})
    return [RecordCase(each, is_train) for each in records for is_train in modes(shape)]


def records_from_data(shape: Shape, data: Sequence[DataSample]) -> Iterator[RecordCase]:
    for sample in data:
        ids = sorted(category["id"] for category in sample.coco["categories"])
        labels = {id_: label for label, id_ in enumerate(ids)}
        objects = defaultdict(list)
        for source in sample.coco["annotations"]:
            annotation = box_annotation(source, labels[source["category_id"]])
            objects[source["image_id"]].append(with_targets_of(source, annotation))
        images = [image for image in sample.coco["images"] if objects[image["id"]]]
        images.sort(key=lambda image: image["id"] not in sample.image_files)
        for image in images[:_IMAGES_PER_FILE]:
            record = {"image_id": image["id"], "width": image["width"], "height": image["height"]}
            record["annotations"] = objects[image["id"]]
            if image["id"] in sample.image_files:
                record["file_name"] = str(sample.image_files[image["id"]])
            yield from (RecordCase(record, is_train) for is_train in modes(shape))


def with_targets_of(source: dict[str, Any], filled: dict[str, Any]) -> dict[str, Any]:
    """`filled` with a mask and keypoints only where `source` has them, as real data may not."""
    absent = {key for key in ("segmentation", "keypoints") if not source.get(key)}
    return {key: value for key, value in filled.items() if key not in absent}


def box_annotation(source: dict[str, Any], label: int) -> dict[str, Any]:
    """With the box as its polygon and 17 keypoints, which every mapper can take."""
    x, y, w, h = map(float, source["bbox"])
    keypoints = source.get("keypoints") or []
    if len(keypoints) != 3 * len(KEYPOINT_NAMES):
        keypoints = [x + w / 2, y + h / 2, 2] * len(KEYPOINT_NAMES)
    return {
        "bbox": [x, y, w, h],
        "category_id": label,
        "iscrowd": source.get("iscrowd", 0),
        "segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]],
        "keypoints": keypoints,
    }
