"""Hold outputs to every rule on the targets that their source has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import Inconclusive
from pipecert.harness.images.boxes import clear_pairs, pair_boxes, parts_in_view
from pipecert.harness.images.class_maps import judge_class_maps
from pipecert.harness.images.image_labels import judge_image_labels
from pipecert.harness.images.keypoints import judge_keypoints
from pipecert.harness.images.labels import LabelTable, judge_labels
from pipecert.harness.images.mapped import NOT_FOUND, Mapped
from pipecert.harness.images.masks import judge_masks
from pipecert.harness.images.outputs import require_sound_targets


def judge_all(outputs: Iterable[Mapped | None], task: str, table: LabelTable, ignore: int) -> None:
    """A quarter of the outputs must be judged. None stands for one that could not be read."""
    reasons: Counter[str] = Counter()
    judged = []
    for mapped in outputs:
        try:
            if mapped is None:
                raise Inconclusive(NOT_FOUND)
            if task != "classification":
                judge_targets(mapped, task, table, ignore)
            judged.append(mapped)
        except Inconclusive as reason:
            reasons[str(reason)] += 1
    if not judged or 3 * len(judged) < reasons.total():
        raise Inconclusive(max(reasons, key=reasons.__getitem__, default="no batch came"))
    if task == "classification":
        judge_image_labels(judged, table)
        if not table.labels:
            raise Inconclusive("too few outputs are mostly of one image")


def warn_of_overhang(run: Run, hook: str, mapped: Mapped) -> None:
    """Some teams train on what a crop cut off, and others forgot to clip."""
    view, output = mapped.view, mapped.output
    places = {"leaves boxes unclipped, so they reach": output.boxes}
    if (points := output.keypoints) is not None and points.shape[2:] == (3,):
        places["leaves keypoints labelled that lie"] = points[points[..., 2] > 0, :2]
    for what, given in places.items():
        if given is not None:
            corners = given.reshape(-1, 2)
            if (abs(corners - corners.clip(0, view.frame)) > view.tolerance).any():
                run.warn(f"{hook} {what} outside the image.")


def judge_targets(mapped: Mapped, task: str, table: LabelTable, ignore: int) -> None:
    if task != "instances":
        judge_class_maps(mapped, table, ignore, is_panoptic=task == "panoptic")
    else:
        pair_boxes(mapped)
        require_sound_targets(mapped.output)
        for part in parts_in_view(mapped):
            pairs = clear_pairs(part)
            judge_labels(part, pairs, table)
            if part.targets.masks is not None:
                judge_masks(part, pairs)
            if part.targets.keypoints is not None:
                judge_keypoints(part, pairs)
