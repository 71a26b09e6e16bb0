"""Score predictions from a merged label space against each source dataset, with pycocotools."""

from __future__ import annotations

import contextlib
import copy
import io
import math
import operator
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pipecert.reference_impl.labels import LabelSpace, build_label_space
from pipecert.reference_impl.suggestions import unknown_name

__all__ = ["AnnotationIdZeroWarning", "Scores", "evaluate", "to_dataset_ids"]

Coco = Mapping[str, Any]
Task = Literal["bbox", "segm", "keypoints"]

_TASKS = ("bbox", "segm", "keypoints")


class AnnotationIdZeroWarning(UserWarning):
    """A dataset has the annotation id 0, which lowers the score in plain pycocotools."""


@dataclass(frozen=True)
class Scores:
    """COCO average precision in 0..100, or NaN where there is nothing to find.

    `by_category` has the AP of each category id with a non-crowd annotation, and `by_area`
    that of small, medium and large objects.
    """

    ap: float
    ap50: float
    ap75: float
    by_category: dict[Any, float]
    by_area: dict[str, float]


def to_dataset_ids(
    labels: Iterable[int],
    dataset_index: int,
    datasets: Sequence[Coco],
    *,
    label_space: LabelSpace | None = None,
) -> list[Any]:
    """The category id in `datasets[dataset_index]` of each label, or `None` if it lacks the class.

    `label_space` is the one that the model was trained in, by default that of a merge by name.
    Where several ids of the dataset share a label, the one with most annotations is given.
    """
    if not 0 <= dataset_index < len(datasets):
        raise IndexError(
            f"dataset_index is {dataset_index}, but there are {len(datasets)} datasets"
        )
    space = label_space or build_label_space([dataset["categories"] for dataset in datasets])
    ids = space.source_ids(dataset_index)
    counts = Counter(a["category_id"] for a in datasets[dataset_index].get("annotations", ()))
    for category_id, label in space.to_label[dataset_index].items():
        if counts[category_id] > counts[ids[label]]:
            ids[label] = category_id
    numbers = [operator.index(label) for label in labels]
    for number in numbers:
        if not 0 <= number < len(ids):
            raise ValueError(f"label {number} is not among the {len(ids)} classes, counted from 0")
    return [ids[number] for number in numbers]


def evaluate(
    dataset: Coco,
    detections: Iterable[Mapping[str, Any]],
    *,
    task: Task = "bbox",
    max_detections: int | None = None,
) -> Scores:
    """Score `detections`, which are in COCO's result format and use `dataset`'s own ids.

    One whose `category_id` is `None` is left out. `max_detections`, per image and class,
    defaults to COCO's. Neither argument is changed, and nothing is printed.
    """
    if task not in _TASKS:
        raise ValueError(unknown_name("task", task, _TASKS))
    if any(annotation["id"] == 0 for annotation in dataset["annotations"]):
        warnings.warn(
            "the dataset has the annotation id 0, and pycocotools takes a match with it for a "
            "miss. It was renumbered for this score; other evaluators will report less.",
            AnnotationIdZeroWarning,
            stacklevel=2,
        )
    # pycocotools passes ids through numpy, where huge ones round and strings do not sort.
    images = _numbers(dataset["images"])
    categories = _numbers(dataset["categories"])
    truth = [
        {"iscrowd": 0, **_renumbered(annotation, "an annotation", images, categories), "id": number}
        for number, annotation in enumerate(dataset["annotations"], 1)
    ]
    for annotation in truth:
        _complete(annotation, task)
    needed = "segmentation" if task == "segm" else task
    found = []
    for detection in detections:
        if detection["category_id"] is not None:
            if needed not in detection or "score" not in detection:
                raise ValueError(f"each detection needs a 'score' and a {needed!r}")
            # pycocotools takes a detection's area from its box whenever it has one.
            kept = {key: detection[key] for key in ("image_id", "category_id", "score", needed)}
            found.append(_renumbered(kept, "a detection", images, categories))
    renumbered = {
        "info": {},
        "images": [{**image, "id": images[image["id"]]} for image in dataset["images"]],
        "categories": [{"id": number} for number in categories.values()],
        "annotations": truth,
    }
    with contextlib.redirect_stdout(io.StringIO()):
        return _scores(renumbered, found, task, max_detections, list(categories))


def _numbers(records: Sequence[Mapping[str, Any]]) -> dict[Any, int]:
    """Numbers from 1 in id order, which is the order in which pycocotools breaks ties."""
    ids = sorted({record["id"] for record in records}, key=lambda id_: (isinstance(id_, str), id_))
    return {id_: number for number, id_ in enumerate(ids, 1)}


def _renumbered(
    record: Mapping[str, Any], what: str, images: Mapping[Any, int], categories: Mapping[Any, int]
) -> dict[str, Any]:
    result = dict(record)
    for key, numbers in (("image_id", images), ("category_id", categories)):
        if record[key] not in numbers:
            hint = ". Map labels back with to_dataset_ids" if key == "category_id" else ""
            raise ValueError(f"{what} has the {key} {record[key]!r}, not in the dataset{hint}")
        result[key] = numbers[record[key]]
    return result


def _complete(annotation: dict[str, Any], task: Task) -> None:
    """Fill in what pycocotools reads and many tools leave out."""
    if annotation.get("area") is None:
        annotation["area"] = annotation["bbox"][2] * annotation["bbox"][3]
    if task == "keypoints" and "num_keypoints" not in annotation:
        annotation["num_keypoints"] = sum(v > 0 for v in annotation["keypoints"][2::3])


def _scores(
    dataset: dict[str, Any],
    detections: list[dict[str, Any]],
    task: Task,
    max_detections: int | None,
    category_ids: list[Any],
) -> Scores:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    annotated = sorted({a["category_id"] for a in dataset["annotations"] if not a["iscrowd"]})
    if not annotated:
        return Scores(math.nan, math.nan, math.nan, {}, {})
    truth = COCO()
    truth.dataset = dataset
    truth.createIndex()
    if task == "segm":  # Results must be RLE, though annotations need not.
        detections = [{**each, "segmentation": truth.annToRLE(each)} for each in detections]
    found = truth.loadRes(copy.deepcopy(detections)) if detections else COCO()
    evaluation = COCOeval(truth, found, task)
    settings = evaluation.params
    settings.catIds = annotated  # The others do not count towards AP.
    settings.maxDets = [max_detections or settings.maxDets[-1]]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][..., 0]  # By IoU, recall, category and area.
    overall = precision[..., 0]
    return Scores(
        _percent(overall),
        _percent(overall[0]),
        _percent(overall[5]),
        {category_ids[number - 1]: _percent(overall[..., i]) for i, number in enumerate(annotated)},
        {name: _percent(precision[..., i]) for i, name in enumerate(settings.areaRngLbl) if i},
    )


def _percent(precision: Any) -> float:
    known = precision[precision > -1]
    return round(100 * float(known.mean()), 9) if known.size else math.nan
