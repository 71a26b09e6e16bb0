"""Export: the tensors that go in, the outputs that come back, and the exported model itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from types import ModuleType

from msgspec.structs import replace

from pipecert.harness.baseline.probes import Exact, Observation, probe
from pipecert.harness.checks.declaring import check
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import HookError, NoEvidence, NotApplicable
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.models.export import cases
from pipecert.harness.models.export.cases import ImagesCase, InputsCase, OutputsCase
from pipecert.harness.models.routes import OWN_MODEL

_inputs_check = partial(check, hooks=["to_export_inputs"], libraries=["torch"], examples=60)
_outputs_check = partial(check, hooks=["assemble_outputs"], libraries=["torch"], examples=30)
_model_check = partial(check, hooks=["export_model"], libraries=["torch"])

_SOME, _ONE = [[2, 0, 1, 1]], [[1]]
_NONE: list[list[int]] = [[]]


@_inputs_check(
    "images are padded at the right and bottom", cases=cases.inputs, pinned=cases.pinned_inputs
)
def pads_images(run: Run, case: InputsCase) -> None:
    """Each image lies unchanged at the top left of an NCHW tensor, whose sides are the smallest
    multiples of `size_divisibility` that fit, or `padded_size`. The batch stays unchanged, and
    the padding holds nothing from earlier calls.
    """
    from pipecert.harness.models.export import inputs

    data, _ = inputs.convert(run, case)
    inputs.require_padded_size(run, case, data)
    inputs.require_pixels(case, data)
    inputs.require_clean_padding(run, case, data)


@_inputs_check(
    "im_info holds each image's own size and scale", cases=cases.inputs, pinned=cases.pinned_inputs
)
def im_info(run: Run, case: InputsCase) -> None:
    """A row is `[h, w, height / h]`: the size before padding, and the scale to the original."""
    from pipecert.harness.models.export import inputs

    inputs.require_im_info(case, *inputs.convert(run, case))


@_inputs_check(
    "a batch of mixed dtypes keeps its values",
    cases=cases.mixed_inputs,
    pinned=cases.pinned_mixed_inputs,
    examples=20,
)
def mixed_dtypes(run: Run, case: InputsCase) -> None:
    """A float image keeps its fractions beside a uint8 one, whichever comes first."""
    from pipecert.harness.models.export import inputs

    data, _ = inputs.convert(run, case)
    inputs.require_pixels(case, data)


def _require_assembled(run: Run, case: OutputsCase, *, optional: str | None = None) -> None:
    """`optional` names the part that the check is about, if a hook may decline it."""
    from pipecert.harness.models.export.assembly import Assembly

    assembly = Assembly(case)
    try:
        assembly.require_intact(assembly.assemble(run))
    except HookError as error:
        if not isinstance(error.error, NotImplementedError):
            raise
        if case.masks and optional != "masks":
            _require_assembled(run, replace(case, masks=None), optional=optional)
        elif optional and not case.batch_splits:
            raise NotApplicable(f"assemble_outputs declines these {optional}") from None
        else:
            raise


@_outputs_check(
    "assembled detections keep their box, score and class",
    cases=lambda shape: cases.outputs(),
    pinned=lambda shape: [
        OutputsCase(_SOME),
        OutputsCase(_ONE, class_dtype="int64"),
        OutputsCase(_NONE),
    ],
)
def keeps_detections(run: Run, case: OutputsCase) -> None:
    """One image's outputs become one `Instances` of its size, in any order, with integer classes.
    With no detections, the fields are there and empty.
    """
    _require_assembled(run, case)


@_outputs_check(
    "batch_splits gives each image its own detections",
    cases=lambda shape: cases.outputs(
        images=4, batch_splits=["int64", "float32"], masks=[None, "per class"]
    ),
    pinned=lambda shape: [
        OutputsCase([[0], [1]], "int64"),
        OutputsCase([[], [2, 1], [], [0, 2, 1], []], "int64", masks="per class"),
        OutputsCase([[], []], "int64", masks="per class"),
    ],
)
def splits_batches(run: Run, case: OutputsCase) -> None:
    """`batch_splits` counts the detections of each image in turn. Masks go with their boxes, and
    an image with no detections still gets a result.
    """
    _require_assembled(run, case)


@_outputs_check(
    "each detection gets the mask of its class",
    cases=lambda shape: cases.outputs(masks=["per class"]),
    pinned=lambda shape: [OutputsCase(c, masks="per class") for c in (_SOME, _ONE, _NONE)],
)
def class_masks(run: Run, case: OutputsCase) -> None:
    """`pred_masks` is `(N, 1, M, M)`: the probabilities in the channel of the predicted class.
    A hook that is not meant for masks may raise `NotImplementedError`.
    """
    _require_assembled(run, case, optional="masks")


@_outputs_check(
    "a class-agnostic mask serves every class",
    cases=lambda shape: cases.outputs(masks=["class-agnostic"]),
    pinned=lambda shape: [OutputsCase(_SOME, masks="class-agnostic")],
)
def agnostic_masks(run: Run, case: OutputsCase) -> None:
    """Where `mask_fcn_probs` has one channel, that is the mask, whatever the class."""
    _require_assembled(run, case, optional="masks")


@_outputs_check(
    "force_mask_on gives every detection a mask",
    when=lambda shape: shape.names("assemble_outputs", "force_mask_on"),
    cases=lambda shape: cases.outputs(force_mask_on=[True], masks=[None, "per class"]),
    pinned=lambda shape: [
        OutputsCase(classes, masks=masks, force_mask_on=True)
        for classes in (_SOME, _NONE)
        for masks in (None, "per class")
    ],
)
def forced_masks(run: Run, case: OutputsCase) -> None:
    """Outputs without masks get blank ones, with or without detections. Real masks are kept."""
    _require_assembled(run, case)


@_outputs_check(
    "rotated boxes keep their angle",
    cases=lambda shape: cases.outputs(rotated=[True]).filter(lambda case: any(case.classes)),
    pinned=lambda shape: [OutputsCase(_SOME, rotated=True)],
    examples=10,
)
def rotated_boxes(run: Run, case: OutputsCase) -> None:
    """Five columns in `bbox_nms` become `RotatedBoxes`. A hook may raise on them instead, but
    must not read them as corners.
    """
    try:
        _require_assembled(run, case)
    except HookError as error:
        if not error.is_rejection:
            raise
        raise NotApplicable("assemble_outputs does not take rotated boxes") from None


@_outputs_check(
    "keypoints_out becomes one row for each keypoint",
    cases=lambda shape: cases.outputs(keypoints=["keypoints_out"], masks=[None, "per class"]),
    pinned=lambda shape: cases.pinned_keypoints("keypoints_out"),
    examples=15,
)
def keypoint_rows(run: Run, case: OutputsCase) -> None:
    """`(N, 4, K)` becomes `(N, K, 3)`: x, y, and the logit or the probability. A hook that is not
    meant for keypoints may raise `NotImplementedError`.
    """
    _require_assembled(run, case, optional="keypoints")


@_outputs_check(
    "keypoint heatmaps are decoded within their boxes",
    cases=lambda shape: cases.outputs(keypoints=["kps_score"], masks=[None, "per class"]),
    pinned=lambda shape: cases.pinned_keypoints("kps_score"),
    examples=15,
)
def keypoint_heatmaps(run: Run, case: OutputsCase) -> None:
    """Each map of `kps_score` spans its detection's box, and its peak is the keypoint. A hook
    that is not meant for heatmaps may raise `NotImplementedError`.
    """
    _require_assembled(run, case, optional="keypoints")


def _tiny_exports(run: Run) -> ModuleType:
    """The module that exports the tiny models, which imports detectron2."""
    if run.shape.has(OWN_MODEL):
        raise NotApplicable(f"{OWN_MODEL} takes the place of the tiny detectors")
    from pipecert.harness.models.export import exported

    return exported


@_model_check(
    "an exported R-CNN predicts as the model does",
    cases=cases.scenes,
    pinned=cases.pinned_scenes,
    examples=20,
)
def rcnn_parity(run: Run, case: ImagesCase) -> None:
    """On images of other sizes than the example's, a Mask R-CNN's export gives the same boxes,
    classes, scores and masks in the original image's pixels. Order and float noise do not count,
    and nor does an image on which the model detects nothing or has a tie.
    """
    _tiny_exports(run).supported(run, "masks", "boxes").require_parity(case.images)


@_model_check(
    "an exported RetinaNet predicts as the model does",
    cases=cases.scenes,
    pinned=cases.pinned_scenes,
    examples=20,
)
def retinanet_parity(run: Run, case: ImagesCase) -> None:
    """The same for a RetinaNet with two levels, whose anchors, box weights and thresholds are not
    detectron2's defaults. A hook for one architecture raises `NotImplementedError` for the other.
    """
    _tiny_exports(run).supported(run, "retinanet").require_parity(case.images)


@_model_check(
    "exported keypoints are where the model puts them",
    cases=cases.scenes,
    pinned=cases.pinned_scenes,
    examples=5,
)
def keypoint_parity(run: Run, case: ImagesCase) -> None:
    """The same for a Keypoint R-CNN, where the hook can export its keypoints at all."""
    _tiny_exports(run).with_keypoints(run).require_parity(case.images)


@_model_check(
    "an exported model keeps the images of a batch apart",
    cases=cases.scene_batches,
    pinned=cases.pinned_scene_batches,
    examples=5,
)
def batch_parity(run: Run, case: ImagesCase) -> None:
    """Images of different sizes get the model's predictions, whether they are run together or
    one by one. An export for single images may raise `NotImplementedError`.
    """
    from pipecert.harness.models.export.own import OwnExport

    if run.shape.has(OWN_MODEL):
        OwnExport(run).require_parity(case.images)
    else:
        _tiny_exports(run).require_of_each(run, [case.images])


@_model_check("an exported model can detect nothing", pinned=cases.pinned_blanks)
def empty_parity(run: Run, case: ImagesCase) -> None:
    """A blank image, given between two that are full of objects, gets an empty result."""
    from pipecert.harness.models.export.own import OwnExport

    if not run.shape.has(OWN_MODEL):
        _tiny_exports(run).require_of_each(run, [[image] for image in case.images])
        return
    export, blanks = OwnExport(run), [image for image in case.images if image.blank]
    if [len(found) for found in export.predict(blanks).detections] != [0]:
        raise NoEvidence(f"{OWN_MODEL} gives no empty list of detections for a blank image")
    export.require_parity(blanks)


@_model_check(
    "an export of your own model predicts as that model does",
    when=lambda shape: shape.has(OWN_MODEL),
    cases=cases.scenes,
    pinned=cases.pinned_own_scenes,
    examples=5,
)
def own_parity(run: Run, case: ImagesCase) -> None:
    """It gives the same detections, and each other tensor that it gives is one of the model's.
    This finds an export that passes over the model's own `preprocess_image` or padding.
    """
    from pipecert.harness.models.export.own import OwnExport

    OwnExport(run).require_parity(case.images)


_Observations = Iterator[tuple[str, Observation]]


@probe(hook="to_export_inputs", libraries=["torch"])
def padded_inputs(run: Run, data: Sequence[DataSample]) -> _Observations:
    from pipecert.harness.models.export import inputs

    case = cases.inputs_case(
        run.shape, [cases.ImageSpec(33, 5, 99, 15), cases.ImageSpec(4, 47, 2, 24)], 32
    )
    tensor, rows = inputs.convert(run, case)
    values = inputs.padding(case, tensor).unique()[:3].tolist()
    summary = {"shape": list(tensor.shape), "im_info": rows.tolist(), "padding": values}
    yield "33x5 from 99x15 and 4x47 from 2x24, divisible by 32", Exact(summary)


@probe(hook="assemble_outputs", libraries=["torch"])
def assembled(run: Run, data: Sequence[DataSample]) -> _Observations:
    from pipecert.harness.models.export.assembly import Assembly

    for title, case in {
        "two detections with per-class masks": OutputsCase([[2, 0]], masks="per class"),
        "batch_splits [1, 0, 2]": OutputsCase([[1], [], [2, 0]], "int64"),
        "a rotated box": OutputsCase([[1]], rotated=True),
        "keypoints_out": OutputsCase([[0]], keypoints="keypoints_out"),
        "kps_score": OutputsCase([[0]], keypoints="kps_score"),
    }.items():
        try:
            results = Assembly(case).assemble(run)
        except HookError:
            yield title, Exact("raises")
        else:
            yield title, Exact({f"image {i}": found.summary() for i, found in enumerate(results)})


@probe(hook="export_model", libraries=["torch"])
def exported_model(run: Run, data: Sequence[DataSample]) -> _Observations:
    from pipecert.harness.models.export.own import OwnExport

    if run.shape.has(OWN_MODEL):
        own = OwnExport(run)
        yield f"{OWN_MODEL} on its example", Exact({"agrees": own.agrees(own.example)})
        return
    # Not the boxes themselves: the model's random weights may change with torch.
    images = cases.images_case(run.shape, [cases.ImageSpec(43, 90, 86, 135, seed=3)]).images
    export = _tiny_exports(run).any_supported(run)
    way, differs, _ = export.compare(images)
    summary = {
        "model": export.kind,
        "differs from the model in": differs.part if differs else None,
        "pads before normalising": differs is None and way.black_padding,
    }
    yield "43x90 from 86x135", Exact(summary)
