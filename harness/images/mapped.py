"""Put a scene through the team's mapper, and find it again."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from pipecert.harness.checks import global_rng
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import HookError, Inconclusive, Violation
from pipecert.harness.images.finding import find_views
from pipecert.harness.images.formats import read_output
from pipecert.harness.images.layout import Array
from pipecert.harness.images.outputs import Output, with_instances
from pipecert.harness.images.painting import Record
from pipecert.harness.images.scenes import KEYPOINT_NAMES, Scene
from pipecert.harness.images.segmentation import for_task
from pipecert.harness.images.view import View

HOOK = "map_record"
COCO_KEYPOINT_NAMES = tuple(name.replace(" ", "_") for name in KEYPOINT_NAMES)
NOT_FOUND = (
    "the painted objects cannot be found in the output, as after inversion, a warp that bends "
    "straight lines, or shrinking to under 32 pixels"
)

_ROOMY_SIDE = 640


@dataclass(frozen=True)
class Mapped:
    """One output of a mapper or a loader, where a scene lies in it, and those `beside` that.

    `others(count, scene)` gives up to `count` more training outputs, of `scene` if it can. They
    tell what the mapper does in general, before it is blamed for what may be an augmentation.
    """

    output: Output
    view: View
    more: Callable[[Scene], Iterator[Mapped | None]]
    beside: tuple[View, ...] = ()

    @classmethod
    def find(
        cls,
        output: Output,
        scenes: Sequence[Scene],
        more: Callable[[Scene], Iterator[Mapped | None]],
    ) -> Mapped | None:
        views = find_views(scenes, output.image, output.boxes)
        if not views:
            _require_not_reshaped(scenes, output.image)
            return None
        if output.other_boxes is not None and len(output.boxes):
            gaps = (
                np.abs(b[:, None] - views[0].boxes).sum(-1).min(1).sum()
                for b in (output.boxes, output.other_boxes)
            )
            output = copy.copy(output)
            output.boxes = (output.boxes, output.other_boxes)[int(np.argmin(list(gaps)))]
        return cls(output, views[0], more, tuple(views[1:]))

    @cached_property
    def targets(self) -> Output:
        return with_instances(self.output)

    @cached_property
    def parts(self) -> list[Mapped]:
        """The same output once for each of its views."""
        views = self.view, *self.beside
        rest = [
            Mapped(self.output, v, self.more, views[:i] + views[i + 1 :])
            for i, v in enumerate(views)
            if i
        ]
        return [self, *rest]

    @property
    def is_composite(self) -> bool:
        """Whether it shows more than one image, found or not."""
        return bool(self.beside) or self.view.share < 0.7

    def others(self, count: int, scene: Scene | None = None) -> Iterator[Mapped]:
        return filter(None, itertools.islice(self.more(scene or self.view.scene), count))


def _require_not_reshaped(scenes: Sequence[Scene], image: Array) -> None:
    restored = image.reshape(*image.shape[1:], -1).transpose(2, 0, 1)
    before, after = (np.abs(np.diff(each.astype(np.float32))).sum() for each in (image, restored))
    # Only what is smoother this way is worth a second search.
    if after < before and find_views(scenes, restored):
        raise Violation(
            "the pixels are scrambled: the image's memory still has its channels last",
            cause="`reshape` or `view` stands in for `permute` or `transpose`.",
        )


def record_of(run: Run, scene: Scene) -> dict[str, Any]:
    return for_task(scene.record(run.scratch), run.scratch, run.traits)


def map_record(
    run: Run,
    record: dict[str, Any],
    seed: int,
    is_train: bool,
    keypoint_names: Sequence[str] = COCO_KEYPOINT_NAMES,
) -> Output:
    global_rng.seed_all(seed)
    output = run.call(HOOK, record=record, is_train=is_train, keypoint_names=list(keypoint_names))
    if output is None:  # detectron2's loaders then take another record.
        if is_train:
            raise Inconclusive(f"{HOOK} returns None, which skips the record")
        cause = "in validation every image counts, so a mapper may not skip one."
        raise Violation(f"{HOOK} returned None", cause=cause)
    sample = read_output(output, run.traits)
    for name in sample.unchecked(run.traits.task) if is_train else ():
        run.unchecked(f"{HOOK}'s field {name!r}")
    return sample


def map_scene(
    run: Run,
    scene: Scene,
    seed: int,
    is_train: bool,
    record_of: Callable[[Run, Scene], Record] = record_of,
) -> tuple[Scene, Output]:
    """Map `scene`, or a larger copy if the mapper needs one, and return which it was."""
    try:
        return scene, map_record(run, record_of(run, scene), seed, is_train)
    except HookError as error:
        factor = -(-_ROOMY_SIDE // min(scene.width, scene.height))
        if factor == 1 or not error.is_rejection:
            raise
        roomy = replace(scene, width=scene.width * factor, height=scene.height * factor)
        try:
            output = map_record(run, record_of(run, roomy), seed, is_train)
        except HookError:
            raise error from error.error
    run.warn(f"{HOOK} raises on some small images that it accepts at {_ROOMY_SIDE} pixels a side.")
    return roomy, output


def map_and_find(run: Run, scene: Scene, seed: int, is_train: bool = True) -> Mapped:
    """Map `scene`. If it is lost, try small objects for tight crops, then large ones for blur."""
    zoom = min(1, 176 / max(scene.width, scene.height))
    width, height = round(scene.width * zoom), round(scene.height * zoom)
    columns, rows = (7, 5) if width >= height else (5, 7)
    fine = replace(scene, width=width, height=height, columns=columns, rows=rows)
    for attempt in dict.fromkeys([scene, fine, replace(scene, columns=2, rows=2)]):
        used, output = map_scene(run, attempt, seed, is_train)
        if mapped := Mapped.find(output, [used], functools.partial(_with_later_seeds, run, seed)):
            return mapped
    raise Inconclusive(NOT_FOUND)


def _with_later_seeds(run: Run, seed: int, scene: Scene) -> Iterator[Mapped | None]:
    for later in itertools.count(seed + 1):
        try:
            yield map_and_find(run, scene, later)
        except Inconclusive:
            yield None
