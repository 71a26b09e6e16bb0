"""The loader and the classes just as training has them, on the team's own data and settings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from pipecert.harness.baseline.probes import Labels, Observation, probe
from pipecert.harness.checks.declaring import Case, check
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import NotApplicable, Violation
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.contract.pipeline import Shape
from pipecert.harness.drivers.own_data import observing
from pipecert.harness.drivers.own_data.intake import HOOK, Glimpse, intake_of
from pipecert.harness.drivers.own_data.observing import CLASSES, own_classes
from pipecert.harness.drivers.own_data.overlap import have_files, shared_sample

_TOO_FEW = 128


class OwnData(Case):
    """The hooks take no input of ours."""

    def describe(self) -> str:
        return "your own data and settings"


def _once(shape: Shape) -> list[OwnData]:
    return [OwnData()]


@check("your loaders give batches", hooks=[HOOK], pinned=_once)
def loads(run: Run, case: OwnData) -> None:
    """Up to 2,048 training samples and 256 of validation are read, in a form that the framework
    takes, and nothing raises."""
    training = intake_of(run, is_train=True)
    intake_of(run, is_train=False)
    if training.objection:
        raise Violation(training.objection[0], cause=training.objection[1])
    if len(training.samples) < _TOO_FEW:
        why = "its epochs are all alike" if training.is_whole else "it is slow (--pipecert-timeout)"
        run.warn(f"{HOOK} gave few training samples, since {why}. A baseline will miss most moves.")
    if not (run.shape.has("make_loader") or run.shape.has("map_record")):
        run.unchecked("flips, crops and rotation in training (add make_loader or map_record)")


@check("the classes have names of their own", hooks=[CLASSES], pinned=_once)
def distinct_classes(run: Run, case: OwnData) -> None:
    """They come as a list, or as a dict from label to name. A name that two labels share is a
    warning, since ImageNet has such, and a failure if all labels share it."""
    names = Counter(own_classes(run).values())
    name, count = names.most_common(1)[0]
    if count > 1 and len(names) == 1:
        cause = "the names are made in a loop that keeps only one of them."
        raise Violation(f"all {count} classes are called {name!r}", cause=cause)
    if count > 1:
        run.warn(f"{CLASSES} has {count} classes that are called {name!r}.")


@check(
    "every label is one of the model's classes",
    hooks=[HOOK, CLASSES],
    when=lambda shape: shape.has(HOOK) and shape.has(CLASSES),
    pinned=_once,
)
def labels_have_names(run: Run, case: OwnData) -> None:
    """In training and in validation, whether of an object, an image or a pixel."""
    names = own_classes(run)
    samples = [each for mode in (True, False) for each in intake_of(run, is_train=mode).samples]
    if not any(each.seen.classes for each in samples):
        raise NotApplicable(f"the batches of {HOOK} hold no labels")
    for sample in samples:
        for label in set(sample.seen.classes) - names.keys():
            raise Violation(
                f"{sample.name} has the label {label}, and the model has no such class",
                expected=f"one of {names}",
                actual=label,
                cause="the number of classes (NUM_CLASSES) is too small for the data, or labels "
                f"are category ids. Where they do not start at 0, {CLASSES} must return a dict.",
            )


@check("targets lie in their images", hooks=[HOOK], pinned=_once)
def targets_inside(run: Run, case: OwnData) -> None:
    """Boxes and labelled keypoints lie within the image as the model gets it, to 2 pixels and 1%.
    Each box has one label, and a class map has the image's size."""
    training = intake_of(run, is_train=True)
    if training.stray is not None:
        raise training.stray
    if not any(each.has_places for each in training.samples):
        raise NotApplicable(f"the batches of {HOOK} hold no boxes or class maps")


@check("validation is the same twice", hooks=[HOOK], pinned=_once)
def steady_validation(run: Run, case: OwnData) -> None:
    """Built and read again with another seed, it gives the same pixels, in any order."""
    intakes = [intake_of(run, is_train=False, seed=seed) for seed in (0, 1)]
    first, second = (intake.samples for intake in intakes)
    if all(intake.is_whole for intake in intakes):
        before, after = (Counter(each.digest for each in side) for side in (first, second))
        changed = [each for each in first if before[each.digest] != after[each.digest]]
        changed += second[len(first) :]
    else:
        changed = [one for one, other in _same_samples(first, second) if one.digest != other.digest]
    if changed:
        raise Violation(
            f"{len(changed)} of {len(first)} images differ in a second pass"
            + f", such as {changed[0].name}" * bool(changed[0].file),
            cause="validation is augmented at random, or drawn at random.",
        )


def _same_samples(first: list[Glimpse], second: list[Glimpse]) -> list[tuple[Glimpse, Glimpse]]:
    """Pair up the starts of two passes, which need not be in one order."""
    pairs = list(zip(first, second, strict=False))
    is_in_order = all((a.file, a.seen.classes) == (b.file, b.seen.classes) for a, b in pairs)
    varies = len({(each.file, *each.seen.classes) for each in first}) > 1
    if is_in_order and (varies or any(a.digest == b.digest for a, b in pairs)):
        return pairs
    later = {each.file: each for each in second}
    if len(later) == len(second) and (found := [each for each in first if each.file in later]):
        return [(each, later[each.file]) for each in found]
    raise NotApplicable("validation is long and shuffled, so two passes cannot be compared")


@check("no sample is both trained and validated on", hooks=[HOOK], pinned=_once)
def splits_apart(run: Run, case: OwnData) -> None:
    """Samples are told by their files and those files' bytes, where the batches name them or the
    dataset lists them, and else by their pixels, also after resizing or flipping."""
    training, validation = (intake_of(run, is_train=mode).samples for mode in (True, False))
    if shared := shared_sample(training, validation):
        raise Violation(
            shared,
            cause="both loaders read one file or folder, as when datasets are registered in a loop "
            "by a lambda that binds its variable late, or the data was split after it was copied.",
        )
    if not have_files(training, validation):
        run.unchecked(f"validation images that training crops or rotates ({HOOK} names no files)")


@probe(hook=CLASSES)
def classes(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    names = own_classes(run)
    yield "classes of the model", Labels([names.get(label, "") for label in range(max(names) + 1)])


@probe(hook=HOOK)
def training(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    return observing.of_training(run)


@probe(hook=HOOK)
def validation(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    return observing.of_validation(run)
