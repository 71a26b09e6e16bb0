"""The defects that an inspection can find, and a tally of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning"]

MOST_EXAMPLES = 3

# An error crashes or corrupts training or evaluation. A warning may be intended.
ERRORS = {
    "no_images": "a file without images",
    "missing_image_id": "images without a usable id",
    "duplicate_image_id": "images that repeat an id, so that one hides another",
    "duplicate_category_id": "categories that repeat an id, so that one hides another",
    "duplicate_annotation_id": "annotations that repeat an id, which detectron2 refuses",
    "missing_annotation_id": "annotations without a numeric id, which pycocotools needs",
    "dangling_image_id": "annotations whose image is not declared",
    "dangling_category_id": "annotations whose class is not declared",
    "id_types_differ": 'references such as "7" to the id 7, which pycocotools does not follow',
    "string_image_size": "image sizes as strings, which detectron2 takes for a wrong size",
    "missing_image_size": "images without a usable width and height",
    "missing_file_name": "images without a file name",
    "malformed_box": "boxes that are missing, or are not four numbers",
    "nan_box": "boxes with NaN or infinity, which make the loss NaN",
    "degenerate_box": "degenerate boxes, with no width or no height",
    "box_outside": "boxes wholly outside their image",
    "broken_polygon": "broken polygons: not an even count of at least six finite numbers",
    "broken_rle": "run-length masks that do not fit their image",
    "broken_keypoints": "keypoints that are not three finite numbers for each of their class's",
    "bad_iscrowd": "annotations whose iscrowd is neither true nor false",
    "bad_area": "areas that are negative or not finite, which evaluation ignores",
    "ignore_flag": "annotations with 'ignore' set, which detectron2 refuses",
    "label_spaces_differ": "files whose labels mean other classes than in the first file",
}
WARNINGS = {
    "annotation_id_zero": "annotations with id 0, a match with which pycocotools scores as a miss",
    "box_partly_outside": "boxes that reach outside their image by more than a pixel",
    "normalised_boxes": "boxes that all lie within one pixel, as if scaled to 0..1",
    "string_iscrowd": "iscrowd as a string, which detectron2 always takes for a crowd",
    "missing_iscrowd": "annotations without iscrowd, which COCO evaluation needs",
    "missing_area": "annotations without a numeric area, which COCO evaluation needs",
    "some_masks_missing": "annotations without a mask among others with one: mask training fails",
    "string_ids": "ids that are strings, which many tools cannot handle",
    "duplicate_file_name": "images that repeat a file name",
    "duplicate_category_name": "categories that repeat a name",
    "similar_category_names": "class names that differ only in case, spacing or Unicode form",
    "empty_class": "classes without annotations",
    "empty_image": "images without annotations",
    "category_ids_differ": "files with the labels of the first file, under other category ids",
}


@dataclass
class Finding:
    """One kind of defect, how often it occurs, and where it does first."""

    kind: str
    severity: Severity
    description: str
    count: int = 0
    examples: list[str] = field(default_factory=list)


class Tally:
    """`errors` and `warnings` describe each kind of defect."""

    def __init__(
        self,
        errors: Mapping[str, str] = ERRORS,
        warnings: Mapping[str, str] = WARNINGS,
        most_examples: float = MOST_EXAMPLES,
    ) -> None:
        self._errors = errors
        self._kinds = {**errors, **warnings}
        self._most_examples = most_examples
        self._found: dict[str, Finding] = {}

    def add(self, kind: str, example: str, count: int = 1) -> None:
        if kind not in self._found:
            severity: Severity = "error" if kind in self._errors else "warning"
            self._found[kind] = Finding(kind, severity, self._kinds[kind])
        finding = self._found[kind]
        finding.count += count
        if len(finding.examples) < self._most_examples:
            finding.examples.append(example)

    def findings(self) -> list[Finding]:
        """Errors first, in a fixed order."""
        return [self._found[kind] for kind in self._kinds if kind in self._found]
