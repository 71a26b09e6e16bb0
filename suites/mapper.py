"""A record becomes a model input whose targets still belong to its pixels."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pipecert.harness.baseline.probes import Observation, probe
from pipecert.harness.checks.declaring import check
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import HookError, Inconclusive, NotApplicable, Violation
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.contract.pipeline import Shape
from pipecert.harness.drivers.charts import observe_charts
from pipecert.harness.images import augments, cases, pixels, summaries
from pipecert.harness.images.augments import require_augments
from pipecert.harness.images.boxes import clear_pairs, pair_boxes, parts_in_view
from pipecert.harness.images.cases import LARGE, TALL, WIDE, RecordCase, SceneCase, scene_cases
from pipecert.harness.images.class_maps import class_maps_of
from pipecert.harness.images.judging import judge_targets, warn_of_overhang
from pipecert.harness.images.keypoints import judge_keypoints
from pipecert.harness.images.labels import LabelTable, judge_labels
from pipecert.harness.images.mapped import (
    HOOK,
    Mapped,
    map_and_find,
    map_record,
    map_scene,
    record_of,
)
from pipecert.harness.images.masks import judge_masks
from pipecert.harness.images.outputs import (
    first_change,
    require_accepted,
    require_known_labels,
    require_original_size,
    require_sound_targets,
)
from pipecert.harness.images.rotated import judge_rotated
from pipecert.harness.images.segmentation import for_task
from pipecert.harness.images.skeletons import SkeletonCase, judge_skeleton, skeleton_cases
from pipecert.harness.images.validation import require_same_pixels, require_upright


def _own_augments(shape: Shape) -> list[str]:
    return [a for a in shape.traits.augments if a != "mosaic" or not shape.has("make_loader")]


def _has_instances(shape: Shape) -> bool:
    return shape.traits.task == "instances"


@check(
    "the output is a model input, with the original height and width",
    hooks=[HOOK],
    pinned=cases.record_cases,
    from_data=cases.records_from_data,
)
def gives_model_input(run: Run, case: RecordCase) -> None:
    """The image is CHW and finite. detectron2's `height` and `width` stay those of the original,
    since predictions are scaled back to them. In training there are boxes,
    with whole labels that the record has. Raising on a record without objects is a warning."""
    record = case.on_disk(run.new_folder())
    given = for_task(copy.deepcopy(record), run.scratch, run.traits)
    try:
        output = map_record(run, given, 0, case.is_train)
    except HookError as error:
        has_objects = any(not annotation["iscrowd"] for annotation in record["annotations"])
        if has_objects or not (case.is_train and error.is_rejection):
            raise
        run.warn(f"{HOOK} raises on a training record without objects, so filter those out first.")
        return
    require_original_size(output, record, "they are overwritten with the new size, or swapped.")
    if not case.is_train:
        return
    require_accepted(output)
    if not _has_instances(run.shape):
        class_maps_of(output, run.traits.ignore_label)
    elif record["annotations"] or output.labels is not None:
        require_sound_targets(output)
        if LabelTable.of_records(output).given:
            require_known_labels(output, record)


@check(
    "the record is left unchanged",
    hooks=[HOOK],
    pinned=lambda shape: scene_cases(shape, WIDE, replace(TALL, crowd=True, rle=True), seeds=12),
)
def leaves_record_unchanged(run: Run, case: SceneCase) -> None:
    """A loader hands the same record to the mapper in every epoch, so a change would add up."""
    scene, _ = map_scene(run, case.scene, case.seed, case.is_train)
    record = record_of(run, scene)
    map_record(run, record, case.seed, case.is_train)
    if change := first_change(record_of(run, scene), record, "record"):
        raise Violation(change, cause="the record is changed in place; copy it deeply first.")


@check(
    "boxes follow their objects",
    hooks=[HOOK],
    when=_has_instances,
    cases=cases.training_cases,
    examples=52,
    pinned=lambda shape: [SceneCase(LARGE, 1), SceneCase(replace(WIDE, xyxy=True), 2)],
)
def boxes_follow_objects(run: Run, case: SceneCase) -> None:
    """The painted objects are found again in the output pixels. Each box holds what is seen of one
    object and no more than its moved box. An object in full view has a box, and one that is gone
    has none. Boxes may be clipped, tightened to the mask, or grown by a rotation."""
    try:
        pairs = pair_boxes(mapped := map_and_find(run, case.scene, case.seed))
    except Violation:
        if not case.scene.xyxy or "xyxy" in run.traits.box_modes:
            raise
        run.warn(f"{HOOK} takes every box for XYWH, whatever its `bbox_mode` says.")
        return
    warn_of_overhang(run, HOOK, mapped)
    if any(map(mapped.view.scene.is_crowd, pairs.values())):
        run.warn(f"{HOOK} keeps crowd regions as instances; detectron2 trains on them as objects.")


@check(
    "rotated boxes follow their objects",
    hooks=[HOOK],
    when=lambda shape: _has_instances(shape) and "rotated" in shape.traits.box_modes,
    pinned=lambda shape: [SceneCase(scene, seed) for seed in range(12) for scene in (WIDE, TALL)],
    shrinks=False,
)
def rotated_boxes(run: Run, case: SceneCase) -> None:
    """With `box_modes=["rotated"]`, the record has detectron2's XYWHA boxes. They may come out
    rotated, or as the upright boxes around them."""
    judge_rotated(run, case.scene, case.seed)


@check(
    "labels stay with their boxes",
    hooks=[HOOK],
    when=_has_instances,
    cases=cases.training_cases,
    examples=20,
    pinned=lambda shape: [SceneCase(replace(WIDE, crowd=True))],
)
def labels_follow_objects(run: Run, case: SceneCase) -> None:
    """Each box has the class of the object under it, also when other objects are dropped."""
    mapped = map_and_find(run, case.scene, case.seed)
    table = LabelTable.of_records(mapped.output)
    for part in parts_in_view(mapped):
        judge_labels(part, clear_pairs(part), table)


@check(
    "masks follow their objects",
    hooks=[HOOK],
    when=_has_instances,
    cases=cases.training_cases,
    examples=24,
    pinned=lambda shape: [
        SceneCase(replace(TALL, crowd=True, rle=cases.takes_rle(shape)), seed) for seed in range(3)
    ],
)
def masks_follow_objects(run: Run, case: SceneCase) -> None:
    """Each mask covers the object in its box and nothing else. Masks come as polygons, some in two
    parts, and with `mask_format="bitmask"` as RLE too. Applies if the output has masks."""
    for part in parts_in_view(_mapped_with(run, case, "masks")):
        judge_masks(part)


@check(
    "keypoints follow their objects, and change sides in a horizontal flip",
    hooks=[HOOK],
    when=_has_instances,
    cases=cases.training_cases,
    examples=26,
    pinned=lambda shape: [SceneCase(replace(WIDE, crowd=True))],
)
def keypoints_follow_objects(run: Run, case: SceneCase) -> None:
    """Each keypoint stays on its spot or, if that is cut off, loses its label. One without a label
    gets none. Left and right swap on a horizontal flip only; where large rotations hide whether
    there was one, both are accepted. Applies if the output has keypoints."""
    for part in parts_in_view(_mapped_with(run, case, "keypoints")):
        judge_keypoints(part)


@check(
    "class maps follow the pixels",
    hooks=[HOOK],
    when=lambda shape: not _has_instances(shape),
    cases=cases.training_cases,
    examples=40,
    pinned=lambda shape: [SceneCase(replace(scene, crowd=True)) for scene in (WIDE, TALL)],
)
def class_maps_follow_pixels(run: Run, case: SceneCase) -> None:
    """With `task="semantic"` or `"panoptic"`, in `sem_seg` and in masks by class or by segment.
    Padding is `ignore_label`, what was to be ignored stays so, and resizing invents no class."""
    _judge(run, map_and_find(run, case.scene, case.seed))


@check(
    "each declared augmentation happens",
    hooks=[HOOK],
    when=lambda shape: bool(_own_augments(shape)),
    pinned=lambda shape: [SceneCase(WIDE)],
    shrinks=False,
)
def augments_happen(run: Run, case: SceneCase) -> None:
    """Those of the trait `augments`, in 200 outputs. One that mixes images is the loader's, if
    there is one."""
    mapped = map_and_find(run, case.scene, case.seed)
    require_augments(_own_augments(run.shape), mapped.others(augments.OUTPUTS))


@check(
    "the keypoints of any skeleton change sides by their own names",
    hooks=[HOOK],
    when=lambda shape: shape.names(HOOK, "keypoint_names") and shape.traits.task == "instances",
    pinned=lambda shape: skeleton_cases(),
)
def other_skeletons(run: Run, case: SkeletonCase) -> None:
    """Applies if the hook names `keypoint_names`. It gets 3, 5 and 17 keypoints, with names such as
    `left_fin`, `L_Eye` and `LEFT_WING`. After a flip, each lands where it would as COCO's."""
    judge_skeleton(run, case)


@check(
    "an image is turned as its EXIF orientation says",
    hooks=[HOOK],
    when=lambda shape: not shape.traits.ignores_exif,
    pinned=lambda shape: scene_cases(
        shape, *(replace(WIDE, orientation=turn) for turn in (6, 8, 3, 2, 4, 5, 7, 1))
    ),
)
def obeys_exif_orientation(run: Run, case: SceneCase) -> None:
    """As in detectron2, a record's size and boxes describe the upright image. So the pixels must be
    turned, once, and `height` and `width` must not be."""
    cause = (
        "the EXIF orientation is applied to the image or to its size but not to both, or twice, "
        "or only for some of its eight values."
    )
    _require_like_plain(run, case, cause)


@check(
    "grey and RGBA images are read like any other",
    hooks=[HOOK],
    pinned=lambda shape: scene_cases(shape, replace(TALL, mode="L"), replace(TALL, mode="RGBA")),
)
def reads_grey_and_rgba(run: Run, case: SceneCase) -> None:
    """They come out with as many channels as an RGB image does, and with their targets in place."""
    _require_like_plain(run, case, "the image is not converted to RGB when it is read.")


@check(
    "pixels have the declared channel order and range",
    hooks=[HOOK],
    pinned=lambda shape: scene_cases(shape, WIDE)[::-1],
)
def pixels_match_traits(run: Run, case: SceneCase) -> None:
    """Colours are compared with `channel_order`, `pixel_max`, `pixel_mean` and `pixel_std`. They
    must match in validation. In training, some output must be a plausible jitter of them."""
    mapped = map_and_find(run, case.scene, case.seed, case.is_train)
    pixels.judge_pixels(run, HOOK, mapped, case.is_train)


@check(
    "validation is not augmented",
    hooks=[HOOK],
    when=lambda shape: shape.names(HOOK, "is_train"),
    pinned=lambda shape: [SceneCase(WIDE, 0, False), SceneCase(TALL, 100, False)],
)
def validation_is_deterministic(run: Run, case: SceneCase) -> None:
    """With `is_train=False` a record gives the same pixels whatever the seed, upright and not
    mirrored. Resizing and padding are fine. A fixed crop is a warning."""
    scene, first = map_scene(run, case.scene, case.seed, is_train=False)
    record = record_of(run, scene)
    for seed in range(case.seed + 1, case.seed + 32):
        again = map_record(run, copy.deepcopy(record), seed, is_train=False)
        require_same_pixels(first.image, again.image)
    view = map_and_find(run, scene, case.seed, is_train=False).view
    require_upright(view)
    if view.is_cropped:
        run.warn(f"{HOOK} crops in validation, but predictions are scaled to the whole image.")


@probe(hook=HOOK)
def outputs(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    """The form of the output, the sizes in validation, and the share of flips in training."""
    yield from summaries.of_mapper(run)


def _judge(run: Run, mapped: Mapped) -> None:
    table = LabelTable.of_records(mapped.output)
    judge_targets(mapped, run.traits.task, table, run.traits.ignore_label)


def _mapped_with(run: Run, case: SceneCase, kind: str) -> Mapped:
    """A mapper may leave out masks or keypoints, but then it always does."""
    mapped = map_and_find(run, case.scene, case.seed)
    if not len(mapped.targets.boxes):
        raise Inconclusive("the output has no instances")
    if getattr(mapped.targets, kind) is not None:
        return mapped
    if any(getattr(other.targets, kind) is not None for other in mapped.others(8)):
        message = f"{mapped.view.describe()}; it has no {kind}, though other outputs do"
        raise Violation(message, cause=f"one of the augmentations loses the {kind}.")
    raise NotApplicable(f"the output has no {kind}")


def _require_like_plain(run: Run, case: SceneCase, cause: str) -> None:
    """An unusual file must fare as well as a plain RGB one with the same content."""

    def channels_if_right(case: SceneCase) -> int:
        mapped = map_and_find(run, case.scene, case.seed, case.is_train)
        scene = mapped.view.scene
        require_original_size(mapped.output, {"height": scene.height, "width": scene.width}, cause)
        if case.is_train and _has_instances(run.shape):
            pair_boxes(mapped)
        elif case.is_train:
            _judge(run, mapped)
        else:
            require_upright(mapped.view)
        return len(mapped.view.image)

    plain = replace(case.scene, mode="RGB", orientation=None)
    try:
        channels = channels_if_right(case)
    except Violation as violation:
        try:
            for seed in range(case.seed, case.seed + 8):
                channels_if_right(replace(case, scene=plain, seed=seed))
        except Violation:
            raise Inconclusive("plain RGB images come out wrong too") from None
        except Inconclusive:
            pass
        violation.cause = cause
        raise
    if channels == 1 and len(map_scene(run, plain, 0, case.is_train)[1].image) != 1:
        raise Violation("the image came out with one channel, and RGB ones with three", cause=cause)


@probe(hook=HOOK)
def what_the_model_sees(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    return observe_charts(run, HOOK)
