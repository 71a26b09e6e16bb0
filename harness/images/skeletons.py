"""Whether a mapper swaps the keypoints of a skeleton that is not COCO's by their own names."""

from __future__ import annotations

import numpy as np

from pipecert.harness.checks.declaring import Case, Natural
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import NoEvidence, NotApplicable, Violation
from pipecert.harness.images.cases import WIDE
from pipecert.harness.images.mapped import map_and_find, map_record
from pipecert.harness.images.scenes import KEYPOINT_NAMES, LEFT_FOR_RIGHT

# Each name, and the keypoint of COCO's whose spot it takes. Twins take twins.
_SKELETONS: tuple[dict[str, int], ...] = (
    {"left_fin": 1, "left_eye": 3, "snout": 0, "right_fin": 2, "right_eye": 4},
    {"L_Eye": 1, "R_Eye": 2, "Nose": 0}
    | {
        f"{side}_{part}": 3 + 2 * pair + place
        for place, side in enumerate("LR")
        for pair, part in enumerate(("Ear", "Shoulder", "Elbow", "F_Paw", "Hip", "Knee", "B_Paw"))
    },
    {"RIGHT_WING": 2, "BEAK": 0, "LEFT_WING": 1},
)


class SkeletonCase(Case):
    """`spots` has, for each keypoint's name, the keypoint of COCO's that it is laid on."""

    spots: dict[str, Natural]
    seed: Natural = 0

    def describe(self) -> str:
        return f"keypoint_names {', '.join(self.spots)}   seed {self.seed}"

    def validate(self) -> None:
        if {LEFT_FOR_RIGHT[spot] for spot in self.spots.values()} != set(self.spots.values()):
            raise ValueError("each keypoint needs its twin")


def skeleton_cases() -> list[SkeletonCase]:
    return [SkeletonCase(spots, seed) for seed in range(8) for spots in _SKELETONS]


def judge_skeleton(run: Run, case: SkeletonCase) -> None:
    """The same spots under other names must end up where they do under COCO's."""
    human = map_and_find(run, WIDE, case.seed)
    if human.output.keypoints is None:
        raise NotApplicable("the output has no keypoints")
    if not human.view.is_mirrored:
        raise NoEvidence("the image was not flipped")
    names, spots = list(case.spots), list(case.spots.values())
    record = human.view.scene.record(run.scratch)
    for annotation in record["annotations"]:
        points = np.reshape(annotation["keypoints"], (len(KEYPOINT_NAMES), 3))
        annotation["keypoints"] = points[spots].ravel().tolist()
    other = map_record(run, record, case.seed, True, keypoint_names=names)
    expected, actual = human.output.keypoints[:, spots], other.keypoints
    if actual is None or actual.shape[1:] != expected.shape[1:]:
        shape = None if actual is None else actual.shape
        raise Violation(
            f"the keypoints have shape {shape}, not (n, {len(names)}, 3)",
            cause="the number of keypoints is fixed, and not taken from keypoint_names.",
        )
    # A mapper may drop objects by their number of keypoints.
    if len(actual) != len(expected) or not np.array_equal(other.image, human.output.image):
        raise NoEvidence("the same seed gave another image or other objects")
    is_labelled = expected[..., 2] > 0
    is_far = np.abs(actual[..., :2] - expected[..., :2]).max(axis=-1) > human.view.tolerance
    if (wrong := (is_labelled != (actual[..., 2] > 0)) | (is_labelled & is_far)).any():
        raise Violation(
            f"after a flip, {names[wrong.any(axis=0).argmax()]} is not where the same spot lands "
            "under COCO's names",
            cause="keypoints are swapped by the table for a human, or only where their names "
            "spell the side as COCO's do. If you have one skeleton, drop `keypoint_names`.",
        )
