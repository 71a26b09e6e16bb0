"""Give a mapper boxes of five numbers, and see whether they turn with the pixels."""

from __future__ import annotations

import numpy as np

from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import Inconclusive, Violation
from pipecert.harness.images.finding import find_scene
from pipecert.harness.images.layout import Array, corners_of_rotated, extent, moved
from pipecert.harness.images.mapped import NOT_FOUND, map_scene, record_of
from pipecert.harness.images.outputs import with_instances
from pipecert.harness.images.painting import Record, box_mode
from pipecert.harness.images.pictures import picture
from pipecert.harness.images.scenes import Scene
from pipecert.harness.images.view import View

# Far from 0 and 45, at which a lost or negated angle gives the same square.
_DEGREES = (23, -67, 112)


def judge_rotated(run: Run, scene: Scene, seed: int) -> None:
    scene, mapped = map_scene(run, scene, seed, is_train=True, record_of=_rotated_record)
    output = with_instances(mapped)
    if (view := find_scene(scene, output.image)) is None:
        raise Inconclusive(NOT_FOUND)
    expected = moved(view.affine, corners_of_rotated(_boxes_around(scene)))
    expected = expected[view.whole & ((expected > 0) & (expected < view.frame)).all(axis=(1, 2))]
    if not len(expected):
        raise Inconclusive("no rotated box is in full view")
    if output.rotated_boxes is not None:
        actual = corners_of_rotated(output.rotated_boxes)
        lost = [each for each in expected if not _has_like(each, actual, view)]
        cause = "the angle is not negated in a flip or changed in a rotation, or turns clockwise."
    else:
        actual = output.boxes
        lost = [each for each in expected if not _has_upright(each, actual, view)]
        cause = "the first four of the five numbers are read as XYWH."
    if lost:
        raise Violation(
            f"{view.describe()}; {len(lost)} of {len(expected)} rotated boxes did not follow",
            cause=cause,
            picture=picture(view.image, expected, actual),
        )


def _rotated_record(run: Run, scene: Scene) -> Record:
    record = record_of(run, scene)
    for annotation, box in zip(record["annotations"], _boxes_around(scene), strict=True):
        annotation.update(bbox=box.tolist(), bbox_mode=box_mode("XYWHA_ABS"))
    return record


def _boxes_around(scene: Scene) -> Array:
    """Centre, width, height and counter-clockwise degrees, as detectron2 has them."""
    boxes = []
    for index, outline in enumerate(scene.layout.corners * scene.cell):
        degrees = _DEGREES[index % len(_DEGREES)]
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        axes = np.array([[cos, -sin], [sin, cos]])
        low, high = extent(outline @ axes.T).reshape(2, 2)
        boxes.append([*(low + high) / 2 @ axes, *(high - low), degrees])
    return np.array(boxes)


def _has_like(corners: Array, actual: Array, view: View) -> bool:
    """A stretch makes a box a parallelogram, for which any rectangle nearby will do."""
    along, down = corners[1] - corners[0], corners[3] - corners[0]
    slant = abs(along @ down) / min(np.linalg.norm(along), np.linalg.norm(down))
    gaps = np.linalg.norm(actual[:, None] - corners[None, :, None], axis=-1)
    return bool((gaps.min(axis=2).max(axis=1) <= 1.5 * view.tolerance + slant).any())


def _has_upright(corners: Array, actual: Array, view: View) -> bool:
    """It may be drawn in to the object or grown by a rotation, but stays in its place."""
    box = extent(corners)
    slack = view.tolerance + 0.3 * (box[2:] - box[:2]).max()
    return bool((np.abs(actual - box).max(axis=1) <= slack).any())
