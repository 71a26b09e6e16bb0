"""Quantization-aware training: preparing, observing, validating, resuming and converting."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from pipecert.harness.baseline.probes import Exact, Observation, probe
from pipecert.harness.checks.declaring import check
from pipecert.harness.checks.run import Run
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.models import feed_cases
from pipecert.harness.models.feed_cases import FeedCase
from pipecert.harness.models.qat import cases
from pipecert.harness.models.qat.cases import BatchesCase, ModelCase, StageCase, TensorsCase
from pipecert.harness.models.routes import DATA_HOOKS, is_fed, model_names

_LIBRARIES = ["torch"]  # The tiny models import detectron2, and the team's own need not.

_prepare_check = partial(check, hooks=["prepare_qat"], libraries=_LIBRARIES)
_validate_check = partial(check, hooks=["validate"], libraries=_LIBRARIES)


@_prepare_check("something is really quantized", pinned=cases.each_model)
def quantizes(run: Run, case: ModelCase) -> None:
    """The prepared model has a fake-quantizer that a training step calls, that rounds its input,
    and whose scale comes from data. No layer computes with its float weight in place of the
    rounded one. Quantizing only a part of the model is fine."""
    from pipecert.harness.models.qat import prepared, training

    with prepared.prepared(run, case.architecture) as subject:
        training.check_quantizes(subject)


@_prepare_check("preparing keeps what the model computes", pinned=cases.each_model)
def keeps_function(run: Run, case: ModelCase) -> None:
    """With rounding switched off, the backbone and each head give much the same as before."""
    from pipecert.harness.models.qat import prepared, training

    with prepared.prepared(run, case.architecture) as subject:
        training.check_same_function(subject)


@_prepare_check("gradients pass through the fake-quantizers", pinned=cases.each_model)
def gradients_pass(run: Run, case: ModelCase) -> None:
    """Otherwise the losses are finite, and nothing before a fake-quantizer learns."""
    from pipecert.harness.models.qat import prepared, training

    with prepared.prepared(run, case.architecture) as subject:
        training.check_gradients(run, subject)


@_prepare_check("an observer that has seen data has a finite min <= max", pinned=cases.edge_tensors)
def observer_range(run: Run, case: TensorsCase) -> None:
    """Every kind of observer in the model gets constant, negative and tiny tensors directly, so
    a fault that images bring out once in a hundred runs shows on each. `update_stat()` is called
    where it exists. The scale must be finite and above zero."""
    from pipecert.harness.models.qat import prepared, training

    with prepared.prepared(run, case.architecture, read_only=True) as subject:
        training.check_observers(run, subject, case)


@_prepare_check(
    "an observer keeps min <= max when its input jumps",
    cases=cases.tensor_sequences,
    examples=30,
    pinned=cases.range_jumps,
)
def observer_history(run: Run, case: TensorsCase) -> None:
    """The two bounds of a moving average must not cross as they follow the data."""
    from pipecert.harness.models.qat import prepared, training

    with prepared.prepared(run, case.architecture, read_only=True) as subject:
        training.check_observers(run, subject, case)


@_prepare_check("an empty input changes no observer", pinned=cases.empty_tensors)
def empty_input(run: Run, case: TensorsCase) -> None:
    """The heads of a detector get an empty tensor whenever there is no proposal or detection."""
    from pipecert.harness.models.qat import prepared, training

    with prepared.prepared(run, case.architecture, read_only=True) as subject:
        training.check_empty_input(run, subject, case)


@_prepare_check("the prepared model trains on black and constant images", pinned=cases.flat_images)
def flat_images(run: Run, case: BatchesCase) -> None:
    """After each step the losses are finite, and so is the range of each observer that saw data."""
    from pipecert.harness.models.qat import prepared, training

    with prepared.prepared(run, case.architecture) as subject:
        batches = [(f"a batch of {k} images", subject.blueprint.batch(k)) for k in case.batches]
        training.check_training(subject, batches)


@check(
    "a fake-quantized model trains on the pipeline's own batches",
    hooks=DATA_HOOKS,
    when=is_fed,
    libraries=["torch", "detectron2"],
    pinned=feed_cases.pinned_flat_feeds,
    from_data=feed_cases.data_feeds,
)
def pipeline_batches(run: Run, case: FeedCase) -> None:
    """Painted, black and constant images go through the data hooks, and then through each model
    as the pipeline's `prepare_qat`, or else the reference's, leaves them."""
    from pipecert.harness.models import blueprints, feeding, pixels, training_sets
    from pipecert.harness.models.qat import prepared, training

    records = training_sets.TrainingSet(run, case).records
    (batch,) = feeding.train_batches(run, records, 1, case.mapping_hook)
    size = blueprints.SIDE, blueprints.CLASSES
    items = [pixels.with_plain_targets(item, *size) for item in (batch[0], batch[-1])]
    for name in model_names(run.shape):
        with prepared.prepared(run, name) as subject:
            titled = f"a batch from {case.hooks[-1]}", subject.blueprint.convention.batch(items)
            training.check_training(subject, [titled])


@_validate_check(
    "validation changes no observer, scale or batch-norm statistic", pinned=cases.unlike_training
)
def validation_changes_nothing(run: Run, case: BatchesCase) -> None:
    """`eval()` does not stop observers, and one NaN pixel then ruins the model. Refusing an
    image with a NaN is only a warning."""
    from pipecert.harness.models.qat import prepared, validating

    with prepared.prepared(run, case.architecture) as subject:
        subject.warm_up()
        validating.check_unchanged(run, subject, case.batches)


@_validate_check("training goes on after validation as before", pinned=cases.each_model)
def training_goes_on(run: Run, case: ModelCase) -> None:
    """The model's mode and switches are put back, and the next step has the losses, gradients
    and ranges that it would have had. Switching on observers that were off is a warning."""
    from pipecert.harness.models.qat import prepared, validating

    with prepared.prepared(run, case.architecture) as subject:
        subject.warm_up()
        validating.check_training_goes_on(run, subject)
        validating.warn_if_thawed(run, subject)


@check(
    "a resumed model goes on as the saved one would",
    hooks=["resume_qat"],
    libraries=_LIBRARIES,
    pinned=cases.stages,
)
def resumes(run: Run, case: StageCase) -> None:
    """Saved before and after its observers and batch norms are frozen, it comes back with the same
    weights, ranges, scales and switches, and takes the same next step. Modes and `freeze_bn`,
    which no state dict holds, are set again as a trainer would."""
    from pipecert.harness.models.qat import prepared, resuming

    with prepared.prepared(run, case.architecture) as subject:
        resuming.check_resumes(run, subject, case.stage)


@check(
    "conversion leaves a quantized model that works, and no fake-quantizer",
    hooks=["convert_qat"],
    libraries=_LIBRARIES,
    pinned=cases.each_model,
)
def converts(run: Run, case: ModelCase) -> None:
    """The converted model holds integer weights or quantized operations, detects something, and
    its backbone and heads give much the same as the fake-quantized ones."""
    from pipecert.harness.models.qat import converting, prepared

    with prepared.prepared(run, case.architecture, keep=False) as subject:
        subject.warm_up()
        converting.check_conversion(run, subject)


@probe(hook="prepare_qat", libraries=_LIBRARIES)
def quantizers(run: Run, _data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    from pipecert.harness.models.qat import prepared

    with prepared.prepared(run, model_names(run.shape)[-1]) as subject:
        schemes = Counter(unit.scheme for unit in subject.units)
    yield f"{subject.name}'s quantizers, by scheme", Exact(dict(sorted(schemes.items())))


@probe(hook="validate", libraries=_LIBRARIES)
def validation(run: Run, _data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    from pipecert.harness.models.qat import prepared, validating

    with prepared.prepared(run, model_names(run.shape)[-1]) as subject:
        subject.warm_up()
        effects = validating.effects(run, subject)
    yield f"what validation does to {subject.name}", Exact(effects)


@probe(hook="convert_qat", libraries=_LIBRARIES)
def conversion(run: Run, _data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    from pipecert.harness.models.qat import converting, prepared

    with prepared.prepared(run, model_names(run.shape)[-1], keep=False) as subject:
        subject.warm_up()
        weights = list(converting.integer_weights(converting.converted(run, subject)))
    counts = {"layers": len(weights), "weights": sum(weight.numel() for weight in weights)}
    yield f"what is stored as integers in {subject.name}", Exact(counts)


@probe(hook="resume_qat", libraries=_LIBRARIES)
def resumption(run: Run, _data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    from pipecert.harness.models.qat import prepared, resuming, snapshots

    with prepared.prepared(run, model_names(run.shape)[-1]) as subject:
        resuming.train_until(subject, "observers frozen")
        saved = snapshots.Snapshot(subject.model)
        lost = resuming.lost_state(saved, resuming.resumed(run, subject))
    yield f"what resuming keeps of {subject.name}", Exact({part: not lost[part] for part in lost})
