"""Batches over ranks and workers, in training and in validation."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pipecert.harness.baseline.probes import Exact, Observation, probe
from pipecert.harness.checks.declaring import check
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import Inconclusive, NoEvidence, NotApplicable, Violation
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.contract.libraries import absence
from pipecert.harness.contract.pipeline import Shape
from pipecert.harness.drivers import global_rngs, resuming, trials
from pipecert.harness.drivers.charts import observe_charts
from pipecert.harness.drivers.loaders import targets
from pipecert.harness.drivers.loaders.cases import (
    HOOK,
    LoaderCase,
    fitting,
    has_ranks,
    uneven_cases,
)
from pipecert.harness.drivers.loaders.dividing import require_divided
from pipecert.harness.drivers.loaders.inputs import class_cases, is_on_disk
from pipecert.harness.drivers.loaders.job import LoaderJob
from pipecert.harness.images import augments
from pipecert.harness.images.outputs import require_accepted
from pipecert.harness.images.validation import AUGMENTED
from pipecert.harness.order import clones, coverage, echoes, epochs
from pipecert.harness.order.recording import Pass

_check = functools.partial(check, hooks=[HOOK])


def _has_validation(shape: Shape) -> bool:
    return shape.names(HOOK, "is_train")


@_check(
    "each rank's batches are its share of the batch size",
    when=lambda shape: shape.names(HOOK, "batch_size"),
    pinned=lambda shape: fitting(
        shape,
        LoaderCase(23, 4, 2, shapes="mixed"),
        LoaderCase(16, 3, shapes="mixed"),
        LoaderCase(13, 3, 3),
        LoaderCase(27, 3, workers=2),
    ),
)
def batches_have_their_size(run: Run, case: LoaderCase) -> None:
    """`batch_size` counts over all ranks. An epoch may end with a short batch for each worker and
    each aspect ratio, but none is ever larger."""
    size = case.batch_size // case.world_size
    recording = LoaderJob(run, case).filled(most=case.images // case.batch_size * size)
    for rank, sizes in enumerate(each.batch_sizes for each in recording.first):
        assert sizes is not None
        if sizes.max() != size or (sizes < size).sum() > 2 * max(1, case.workers):
            cause = "the batch size is divided wrongly, or batches lose images after they are made."
            if sizes.max() == case.batch_size > size:
                cause = "every rank takes the whole batch size. Divide it by `world_size`."
            message = f"rank {rank} got batches of other sizes"
            raise Violation(message, expected=size, actual=sizes.tolist(), cause=cause)


@_check("a loader is as long as its length says", pinned=lambda s: fitting(s, LoaderCase(16, 2, 2)))
def true_length(run: Run, case: LoaderCase) -> None:
    """Counted in batches or in images, to within two, where it has a `len` and comes to an end.
    Learning-rate schedules rely on it. A second pass over one epoch is whole too, or empty."""
    job = LoaderJob(run, case)
    if not any(each.stated_lengths for each in job.record(most=1).first):
        raise NotApplicable("the loader has no len")
    coverage.true_length(job.record((0, 0)), slack=2)


@_check(
    "all ranks get the same number of training batches",
    when=has_ranks,
    cases=lambda shape: uneven_cases(is_train=True),
    examples=3,
    pinned=lambda shape: fitting(
        shape,
        LoaderCase(7, 2, 2),
        LoaderCase(2, 2, 2),
        LoaderCase(14, 4, 2, shapes="mixed"),
        LoaderCase(5, 2, 2, 2),
    ),
)
def ranks_take_equal_steps(run: Run, case: LoaderCase) -> None:
    """Otherwise the ranks with more batches wait for ever at the end of an epoch. Infinite loaders
    are fine, if they are so on every rank."""
    job = LoaderJob(run, case)
    clones.equal_steps(job.record())
    if not case.workers:
        clones.equal_steps(job.record((1, 2)))


@_check(
    "ranks train on different images",
    when=has_ranks,
    pinned=lambda shape: fitting(
        shape,
        *(LoaderCase(16 * n, 2 * n, n, seed=n - 2) for n in (2, max(3, shape.traits.repeats + 1))),
    ),
)
def ranks_do_not_repeat(run: Run, case: LoaderCase) -> None:
    """No more ranks get one stream than `repeats` says. If a loader takes each image once in a
    single process, then so do its ranks together, but for a short batch or `drops_last`. Drawing
    with replacement is fine."""
    job = LoaderJob(run, case)
    recording = job.filled()

    def differ() -> None:
        if case.world_size <= run.traits.repeats:
            raise NoEvidence("with `repeats`, so few ranks may get one stream")
        with trials.hinting_at_traits(job):
            clones.ranks_differ(recording)

    with trials.hinting_at_one_process(job):
        trials.each_of(differ, lambda: require_divided(job, recording))


@_check(
    "ranks that are separate processes load as they do in one",
    pinned=lambda shape: fitting(shape, LoaderCase(16, 2, 2)),
)
def separate_processes(run: Run, case: LoaderCase) -> None:
    """A rank runs in a new interpreter, as under torchrun, where strings hash differently."""
    both = fitting(run.shape, case, replace(case, is_train=False))
    trials.separate_processes(*(LoaderJob(run, each) for each in both))


@_check(
    "workers load different images",
    pinned=lambda shape: (
        fitting(shape, LoaderCase(32, 2, workers=2), LoaderCase(56, 2, 2, workers=2))
        or [LoaderCase(32, 2)]
    ),
)
def workers_do_not_repeat(run: Run, case: LoaderCase) -> None:
    """Workers do not give the same stream, and do not make an epoch longer or repeat its images.
    That holds for the workers of different ranks too, and for those that a hook starts unasked."""
    job = LoaderJob(run, case)
    recording = job.filled(most=job.most if case.workers else 2 * case.images)
    if not case.workers:
        with contextlib.suppress(NoEvidence):
            clones.workers_differ(recording)
        raise NotApplicable(f"{HOOK} does not name `workers`")
    trials.each_of(
        lambda: clones.workers_differ(recording), lambda: require_divided(job, recording)
    )


@_check(
    "workers and epochs do not share their augmentations",
    pinned=lambda shape: [LoaderCase(48, 1, 1, 2 * shape.names(HOOK, "workers"), shapes="alike")],
    statistical=True,
)
def augmentations_are_not_shared(run: Run, case: LoaderCase) -> None:
    """All images are alike, so outputs differ only by augmentation. Two workers, or two epochs,
    must not go through the same flips, sizes, crops or colours, each judged alone."""
    job = LoaderJob(run, case, run.alpha)
    is_fixed = job.but(shapes="wide").is_built_anew()
    recording = job.filled([0] if is_fixed else [0, 1], case.images + 1)
    job.warn(echoes.own_augmentations(recording))


@_check(
    "training reaches every image",
    pinned=lambda shape: fitting(
        shape,
        LoaderCase(9 + 2 * shape.traits.drops_last, 2, 2, shapes="mixed"),
        LoaderCase(8 + 2 * shape.traits.drops_last, 1, workers=2, seed=3),
    ),
)
def training_reaches_every_image(run: Run, case: LoaderCase) -> None:
    """Over all ranks and enough epochs of one job, every image with objects is drawn. So a dropped
    tail must change."""
    job = LoaderJob(run, case)
    job.filled(most=1)
    # An image with half its fair share is missed in the last once in a hundred billion times.
    trials.reaches_all(job, [times * case.images for times in (1, 4, 50)])


@_check(
    "the seed fixes the batches, and another seed changes them",
    when=lambda shape: shape.names(HOOK, "seed") or shape.traits.sampler_seeding != "seed",
    pinned=lambda shape: fitting(shape, LoaderCase(24, 2, 2), LoaderCase(8, 2, workers=2, seed=7)),
)
def seed_fixes_batches(run: Run, case: LoaderCase) -> None:
    """With the same seed, and the global RNGs seeded alike, images and pixels repeat. With
    `sampler_seeding="seed"` the order needs the argument alone; augmentations may always read the
    global RNGs."""
    job = LoaderJob(run, case)
    trials.reproducible(job, [0], may_read_globals=case.workers > 0)
    if not case.workers:
        trials.seeds_differ(job, step=101)


@_check("the global RNGs are never reseeded", pinned=lambda s: fitting(s, LoaderCase(4, 2, 2)))
def keeps_global_seed(run: Run, case: LoaderCase) -> None:
    """In the trainer's own process, where that makes dropout repeat. Workers may seed theirs."""
    global_rngs.keeps_global_rng(LoaderJob(run, case))


@_check(
    "each epoch has an order of its own",
    pinned=lambda shape: fitting(
        shape,
        LoaderCase(16, 2),
        LoaderCase(32, 8, 2),
        LoaderCase(16, 2, workers=2),
        LoaderCase(24, 4, 2, workers=2),
    ),
)
def epochs_differ(run: Run, case: LoaderCase) -> None:
    """And new members in its batches, also late, on ranks and with workers. `set_epoch` is called
    on the loader or else on its sampler and dataset. An infinite loader must not go round in one
    order. One that even alone has a single order may be meant to be built anew for each epoch, so
    there it is a warning."""
    job = LoaderJob(run, case)
    is_plain = case.world_size == 1 and not case.workers
    recording = job.filled(trials.MANY_EPOCHS if is_plain else range(3))
    try:
        epochs.epochs_differ(recording)
    except Violation:
        if recording.has_set_epoch or not job.is_built_anew():
            raise
        job.warn("gives a loader with one epoch only: build it anew, with a new seed, for each")


@_check(
    "a fresh loader at an epoch equals a live one",
    when=lambda shape: shape.traits.sampler_seeding == "seed",
    pinned=lambda shape: [LoaderCase(12, 2)],
)
def restarts_at_epoch(run: Run, case: LoaderCase) -> None:
    """Where `set_epoch` decides the order, a restarted job sees what an unbroken one would."""
    trials.restarts_at_epoch(LoaderJob(run, case))


@_check(
    "a restored loader goes on where the first stopped",
    pinned=lambda shape: fitting(shape, LoaderCase(16, 4, 2), LoaderCase(16, 2, workers=2, seed=1)),
)
def resumes_from_state(run: Run, case: LoaderCase) -> None:
    """With `state_dict` and `load_state_dict`: no image of the epoch is lost or repeated, the next
    epoch is a whole new one, and it can be stopped again. What workers read ahead is not lost."""
    job = LoaderJob(run, case)
    resuming.resumes(job, resuming.Stop(epoch=1, count=3))
    with contextlib.suppress(NoEvidence):  # An infinite loader has no last batch to stop after.
        resuming.resumes(job, resuming.Stop(epoch=0, count=None))


@_check(
    "targets in a batch belong to its pixels, and the records stay unchanged",
    pinned=lambda shape: [LoaderCase(16, 2, shapes="mixed")],
)
def targets_follow_objects(run: Run, case: LoaderCase) -> None:
    """The mapper suite's rules for boxes, labels, masks, keypoints and class maps, over several
    epochs, and for each image in a mosaic or a blend. A classified image has its class's label."""
    job = LoaderJob(run, case)
    if (kept := job.kept(64)).change:
        raise Violation(kept.change, cause="records are changed in place; copy them deeply first.")
    targets.judge_targets(job, kept, 40)


@_check(
    "targets in validation belong to their pixels",
    when=_has_validation,
    pinned=lambda shape: [LoaderCase(8, 2, is_train=False, shapes="mixed")],
)
def validation_targets(run: Run, case: LoaderCase) -> None:
    """Where its batches have any. A class map, or mmdetection's boxes, may be the original's."""
    job = LoaderJob(run, case)
    targets.judge_targets(job, job.kept(case.images), case.images)


@_check(
    "the framework takes the batches as they are meant",
    pinned=lambda shape: [LoaderCase(16, 2, shapes="mixed")],
)
def framework_takes_batches(run: Run, case: LoaderCase) -> None:
    """Labels are int64 and not reserved, as 0 is for torchvision's background. torchvision's
    batches go through a training step of a tiny Faster, Mask or Keypoint R-CNN."""
    outputs = LoaderJob(run, case).kept(32).outputs
    if not outputs:
        raise Inconclusive("no batch came")
    if outputs[0].format in ("pipecert", "detectron2", "classification", "semantic"):
        raise NotApplicable("the batches' format has no rules of its own here")
    for output in outputs:
        require_accepted(output)
    if outputs[0].format == "torchvision" and not absence("torchvision"):
        from pipecert.harness.models.torchvision_step import require_trains

        require_trains([(each.image, each.target) for each in outputs])


@_check(
    "training reads only the training split, and validation only its own",
    when=is_on_disk,
    pinned=lambda shape: fitting(shape, LoaderCase(16, 2), LoaderCase(6, 2, is_train=False)),
)
def splits_stay_apart(run: Run, case: LoaderCase) -> None:
    """Also for the images that are mixed into others."""
    targets.found_in(LoaderJob(run, case).kept(16), 16)


@_check(
    "a class has the same label in both splits",
    when=lambda shape: is_on_disk(shape) and _has_validation(shape),
    pinned=lambda shape: [LoaderCase(12, 2, classes=each) for each in class_cases(shape)],
)
def labels_agree(run: Run, case: LoaderCase) -> None:
    """Even where validation lacks a class, or the classes are named 0 to 11."""
    job = LoaderJob(run, case)
    validation = targets.labels_of(job.but(is_train=False))
    targets.require_same_labels(targets.labels_of(job), validation)


@check(
    "each label names the class that is painted",
    hooks=[targets.NAMES_HOOK],
    when=lambda shape: shape.has(HOOK),
    pinned=lambda shape: [LoaderCase(12, 2, classes=each) for each in class_cases(shape)],
)
def names_fit_labels(run: Run, case: LoaderCase) -> None:
    """Class maps and records hold no names, so there each label only has to have one."""
    job = LoaderJob(run, case)
    names = targets.names_of(job)
    targets.require_named(targets.labels_of(job), names)


@_check(
    "each declared augmentation happens in the loader",
    when=lambda shape: bool(shape.traits.augments),
    pinned=lambda shape: [LoaderCase(16, 2)],
)
def augments_happen(run: Run, case: LoaderCase) -> None:
    """Those of the trait `augments`, in 200 training outputs."""
    job = LoaderJob(run, case)
    lots = (job.but(seed=case.seed + 10 * lot).kept(50) for lot in range(augments.OUTPUTS // 50))
    found = (mapped for kept in lots for mapped in targets.each_found(kept, 50) if mapped)
    augments.require_augments(run.traits.augments, found)


@_check(
    "a loader's pixels have the declared channel order and range",
    pinned=lambda shape: fitting(shape, LoaderCase(2, 2, is_train=False), LoaderCase(24, 2)),
)
def pixels_match_traits(run: Run, case: LoaderCase) -> None:
    """The mapper suite's rule for colours. With a source on disk, what the traits leave open is
    measured in validation, and training must agree with it up to colour jitter."""
    targets.judge_pixels(LoaderJob(run, case))


@_check(
    "a loader reads turned, grey and RGBA files like any other",
    pinned=lambda shape: fitting(
        shape, LoaderCase(12, 2, unusual=True), LoaderCase(6, 2, is_train=False, unusual=True)
    ),
)
def reads_unusual_files(run: Run, case: LoaderCase) -> None:
    """Sizes and boxes describe an image as its EXIF orientation turns it. In classification, where
    the label stays right, ignoring that is a warning."""

    def judge(job: LoaderJob) -> None:
        kept = job.kept(case.images)
        if case.is_train:
            targets.judge_targets(job, kept, case.images)
        else:
            targets.require_all_upright(kept, case.images)

    targets.unlike_plain_files(LoaderJob(run, case), judge)


@_check(
    "validation sees each image exactly once",
    when=_has_validation,
    cases=lambda shape: uneven_cases(False, has_ranks(shape)),
    examples=12,
    pinned=lambda shape: fitting(
        shape,
        LoaderCase(7, 4, 2, is_train=False, shapes="mixed"),
        LoaderCase(1, 3, 3, is_train=False),
        LoaderCase(7, 4, 2, workers=2, is_train=False),
        # 61 / 7 * 7 falls short of 61.
        *[LoaderCase(61, 7, 7, is_train=False)] * shape.names(HOOK, "rank"),
    ),
)
def validation_sees_each_image_once(run: Run, case: LoaderCase) -> None:
    """Over all ranks and workers, also those without objects. Ranks may get unequal shares, or
    none, in any order and in batches of any size."""
    job = LoaderJob(run, case)
    recording = job.record()
    with trials.hinting_at_one_process(job):
        coverage.exactly_once(recording)
    if any(each.steps > length for each in recording.first for length in each.stated_lengths):
        job.warn("validates in more batches than its len says, and Lightning stops at len")


@_check(
    "validation is not augmented",
    when=_has_validation,
    pinned=lambda shape: [LoaderCase(24, 2, is_train=False, shapes="mixed")],
)
def validation_is_not_augmented(run: Run, case: LoaderCase) -> None:
    """Each image has the same pixels whatever the seed, and is upright and not mirrored."""
    job = LoaderJob(run, case)
    first, again = (job.but(seed=case.seed + step).record().first[0] for step in (0, 1))
    pixels = dict(zip(first.samples, first.looks.get("pixels", ()), strict=True))
    others = zip(again.samples, again.looks.get("pixels", ()), strict=True)
    if changed := sum(pixels.get(image, look) != look for image, look in others):
        raise Violation(f"{changed} images have other pixels with another seed", cause=AUGMENTED)
    targets.require_all_upright(job.kept(4), 4)


@probe(hook=HOOK)
def batches(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    """The length of an epoch, and how validation is divided."""

    def sizes(each: Pass) -> list[int]:
        return [] if each.batch_sizes is None else each.batch_sizes.tolist()

    (case,) = fitting(run.shape, LoaderCase(18, 4, 2, shapes="mixed"))
    first = LoaderJob(run, case).record(most=20).first[0]
    form = {
        "batches in an epoch": first.steps if first.ended else "endless",
        "largest batch": max(sizes(first), default=0),
    }
    yield "training on 18 images, batch size 4, 2 ranks", Exact(form)
    if run.shape.names(HOOK, "is_train"):
        (case,) = fitting(run.shape, LoaderCase(7, 4, 2, is_train=False))
        ranks = LoaderJob(run, case).record().first
        title = "batch sizes in validation on 7 images, batch size 4, 2 ranks"
        yield title, Exact(sorted(map(sizes, ranks)))


@probe(hook=HOOK)
def what_the_model_sees(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    return observe_charts(run, HOOK)
