"""Find the painted images in a loader's outputs, for the rules on targets and pixels."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from pipecert.harness.checks.violations import Inconclusive, NotApplicable, Violation
from pipecert.harness.drivers.loaders.cases import HOOK
from pipecert.harness.drivers.loaders.inputs import is_on_disk, task_of
from pipecert.harness.drivers.loaders.job import LoaderJob
from pipecert.harness.drivers.loaders.staging import Kept
from pipecert.harness.images import pixels
from pipecert.harness.images.judging import judge_all, warn_of_overhang
from pipecert.harness.images.labels import LabelTable
from pipecert.harness.images.mapped import NOT_FOUND, Mapped
from pipecert.harness.images.outputs import Output
from pipecert.harness.images.validation import require_upright

NAMES_HOOK = "class_names"


def each_found(kept: Kept, most: int) -> Iterator[Mapped | None]:
    """For each of the first `most` outputs, where its images lie. The rest give context."""
    places = range(len(kept.outputs))

    @cache
    def found(place: int) -> Mapped | None:
        return kept.inputs.find(kept.outputs[place], lambda scene: map(found, places))

    return map(found, places[:most])


def found_in(kept: Kept, most: int) -> list[Mapped]:
    """Those in which an image is found, if that is at least a quarter."""
    found = list(filter(None, each_found(kept, most)))
    if not found or 4 * len(found) < len(kept.outputs[:most]):
        raise Inconclusive(NOT_FOUND if kept.outputs else "no batch came")
    return found


def judge_targets(job: LoaderJob, kept: Kept, most: int) -> LabelTable:
    """Returns the label that each class was seen with."""
    run, inputs, task = job.run, kept.inputs, task_of(job.run.shape)
    if not kept.outputs:
        raise Inconclusive("no batch came")
    if not inputs.is_train and not any(_has_targets(each) for each in kept.outputs):
        raise NotApplicable("the validation batches have no targets")
    if is_on_disk(run.shape) and task == "instances" and all(map(_has_only_a_map, kept.outputs)):
        task = "semantic"  # Drawn from the polygons.
    for name in {name: None for each in kept.outputs for name in each.unchecked(task)}:
        run.unchecked(f"{HOOK}'s field {name!r}")
    table = LabelTable.of_records(kept.outputs[0])
    if is_on_disk(run.shape):
        table = LabelTable(
            False, dict(enumerate(inputs.names)) if task in ("instances", "classification") else {}
        )
    outputs = each_found(kept, most)
    if not inputs.is_train:
        listed = (m for m in outputs if m is None or m.view.scene.lists == "objects")
        outputs = (m and _as_scored(m, job) for m in listed)
    found = list(outputs)
    judge_all(found, task, table, run.traits.ignore_label)
    for mapped in filter(None, found) if inputs.is_train and task == "instances" else ():
        warn_of_overhang(run, HOOK, mapped)
    return table


def _has_targets(output: Output) -> bool:
    """detectron2 scores against the files, whatever else its validation inputs hold."""
    targets = output.labels, output.label, output.class_map
    return output.format != "detectron2" and any(each is not None for each in targets)


def _has_only_a_map(output: Output) -> bool:
    return output.labels is None and output.class_map is not None


def _as_scored(mapped: Mapped, job: LoaderJob) -> Mapped | None:
    """Validation may keep a class map, or mmdetection's instances, as they are in the original."""
    output, scene = copy.copy(mapped.output), mapped.view.scene
    is_original = (
        getattr(output.class_map, "shape", None)
        == (scene.height, scene.width)
        != output.image.shape[1:]
    )
    if output.format == "mmdet" and getattr(output.boxes, "shape", None) == scene.boxes.shape:
        is_original = bool(abs(output.boxes - scene.boxes).max() < 1)
    if not is_original:
        return mapped
    output.image = np.asarray(scene.picture()).transpose(2, 0, 1)
    return Mapped.find(output, [scene], mapped.more)


def require_all_upright(kept: Kept, most: int) -> None:
    for mapped in found_in(kept, most):
        require_upright(mapped.view)


def judge_pixels(job: LoaderJob) -> None:
    """Records come with declared pixels. On disk, what is not declared is measured."""
    run, count = job.run, job.case.images
    if not (is_on_disk(run.shape) and run.shape.names(HOOK, "is_train")):
        if is_on_disk(run.shape) and not any(map(run.traits.declares, pixels.TRAITS)):
            raise NotApplicable("no pixel trait is declared, and there is no validation to compare")
        mapped = next(filter(None, each_found(job.kept(count), count)), None)
        if mapped is None:
            raise Inconclusive(NOT_FOUND)
        pixels.judge_pixels(run, HOOK, mapped, job.case.is_train, measures=is_on_disk(run.shape))
        return
    validation = found_in(job.but(is_train=False).kept(2), 2)[0].view.colours
    training = found_in(job.kept(count), count) if job.case.is_train else []
    pixels.judge_agreement(run.traits, validation, [pixels.unblended(each) for each in training])


def labels_of(job: LoaderJob) -> LabelTable:
    """The label of each class in the job's split. Wrong targets hide them."""

    def judge(job: LoaderJob) -> LabelTable:
        kept = job.kept(job.case.images)
        if task_of(job.run.shape) != "classification":
            return judge_targets(job, kept, 8)
        if any(np.size(each.label) > 1 for each in kept.outputs):  # Mixed labels tell less.
            kept = job.kept(3 * job.case.images)
        return judge_targets(job, kept, len(kept.outputs))

    try:
        return judge(job)
    except Violation:
        if not _passes(judge, job.but(classes="plain")):
            raise Inconclusive("the targets are wrong, so their labels cannot be traced") from None
        raise


def require_same_labels(training: LabelTable, validation: LabelTable) -> None:
    if not training.labels.keys() & validation.labels.keys():
        raise Inconclusive("no class was seen in both splits")
    owners = {label: kind for kind, label in training.labels.items()}
    for kind, label in validation.labels.items():
        if training.labels.get(kind, label) != label or owners.get(label, kind) != kind:
            raise Violation(
                f"{training.name(kind)} has the label {label} in validation, and not in training",
                expected=training.by_name(),
                actual=validation.by_name(),
                cause="each split numbers the classes that it holds, as ImageFolder does, or has "
                "an order of its own. Give both the training split's classes.",
            )


def names_of(job: LoaderJob) -> Mapping[Any, Any]:
    """What `class_names` returns for the job's dataset, by label."""
    inputs = job.make_inputs()
    if not job.run.shape.names(NAMES_HOOK, inputs.source):
        message = f"{NAMES_HOOK} does not name {inputs.source!r}"
        raise Violation(message, cause=f"it must take the same source as {HOOK}.")
    names = job.run.call(NAMES_HOOK, **{inputs.source: copy.deepcopy(inputs.argument)})
    if isinstance(names, Mapping):  # As in transformers' configs, labels may be text.
        return {int(k) if str(k).isdecimal() else k: name for k, name in names.items()}
    if isinstance(names, str | set) or not isinstance(names, Iterable):
        message = f"{NAMES_HOOK} returned a {type(names).__name__}"
        raise Violation(message, cause="it must return a list, or a dict from label to name.")
    return dict(enumerate(names))


def require_named(table: LabelTable, names: Mapping[Any, Any]) -> None:
    """Class maps and records have no names to compare, so there any name will do."""
    for kind, label in sorted(table.labels.items()):
        if label not in names:
            cause = "the names are counted from another start than the labels, or skip no gaps."
            raise Violation(f"the label {label} has no name", actual=dict(names), cause=cause)
        if kind in table.names and str(names[label]) != table.names[kind]:
            raise Violation(
                f"{table.name(kind)} has the label {label}, which is named {names[label]!r}",
                expected={n: name for name, n in table.by_name().items()},
                actual=dict(names),
                cause="names and labels are counted from different starts or in different orders, "
                "as when '10' is sorted before '2'.",
            )


def unlike_plain_files(job: LoaderJob, judge: Callable[[LoaderJob], object]) -> None:
    """Unusual files must fare as well as plain ones. A failure says which kind does not."""
    try:
        judge(job)
    except Violation as violation:
        if not _passes(judge, job.but(unusual=False)):
            raise Inconclusive("plain RGB images come out wrong too") from None
        if not _passes(judge, job.under(ignores_exif=True)):
            violation.cause = "a grey or RGBA image is not converted to RGB when it is read."
            raise
        if task_of(job.run.shape) == "classification":
            job.warn("does not turn images as their EXIF orientation says")
            return
        violation.cause = (
            "the EXIF orientation is not applied, though sizes and boxes describe the "
            "upright image. PIL's `open`, and so CocoDetection, needs `ImageOps.exif_transpose`."
        )
        violation.trait = "ignores_exif=True"
        raise


def _passes(judge: Callable[[LoaderJob], object], job: LoaderJob) -> bool:
    try:
        judge(job)
    except Violation:
        return False
    return True
