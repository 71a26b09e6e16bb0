"""Repeat factors: how much more often to draw the images that hold rare classes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal

from pipecert.reference_impl.labels import per_source
from pipecert.reference_impl.suggestions import unknown_name

__all__ = ["compute_repeat_factors"]

Dataset = Mapping[str, Any] | Iterable[Mapping[str, Any]]


def compute_repeat_factors(
    datasets: Sequence[Dataset],
    threshold: float,
    *,
    dataset_weights: Sequence[float] | None = None,
    frequency_scope: Literal["dataset", "pooled"] = "dataset",
    merge_key: Literal["name", "id"] = "name",
) -> list[float]:
    """Return one factor per image, in order. A dataset is a parsed COCO file or a list of records.

    With `f(c)` the share of images that hold class `c`, crowds included, an image gets the largest
    `max(1, sqrt(threshold / f(c)))` of its classes, times its dataset's weight. `f(c)` is counted
    in each dataset, or over all where the scope is "pooled". Classes of COCO files are matched by
    `merge_key`. Records have no names, so pooled ones must already share a label space.
    """
    if frequency_scope not in ("dataset", "pooled"):
        raise ValueError(unknown_name("frequency_scope", frequency_scope, ["dataset", "pooled"]))
    if merge_key not in ("name", "id"):
        raise ValueError(unknown_name("merge_key", merge_key, ["name", "id"]))
    if not 0 <= threshold < math.inf:
        raise ValueError(f"threshold must be finite and not negative, not {threshold!r}")
    weights = _checked_weights(dataset_weights, len(datasets))
    classes = [_classes_by_image(dataset, merge_key) for dataset in datasets]
    pooled = None
    if frequency_scope == "pooled":
        pooled = _class_factors([image for images in classes for image in images], threshold)
    factors: list[float] = []
    for images, weight in zip(classes, weights, strict=True):
        by_class = _class_factors(images, threshold) if pooled is None else pooled
        factors += (weight * max(map(by_class.__getitem__, image), default=1.0) for image in images)
    return factors


def _checked_weights(given: Sequence[float] | None, count: int) -> list[float]:
    entries = per_source(given, count, "dataset_weights")
    weights = [1.0 if weight is None else float(weight) for weight in entries]
    if not all(0 <= weight < math.inf for weight in weights) or (weights and not any(weights)):
        raise ValueError(f"dataset_weights must be finite, not negative and not all 0: {weights}")
    return weights


def _class_factors(
    images: Sequence[Collection[Hashable]], threshold: float
) -> dict[Hashable, float]:
    counts = Counter(key for image in images for key in image)
    return {key: max(1.0, math.sqrt(threshold * len(images) / n)) for key, n in counts.items()}


def _classes_by_image(dataset: Dataset, merge_key: str) -> list[set[Hashable]]:
    if not isinstance(dataset, Mapping):
        return [{a["category_id"] for a in record.get("annotations", ())} for record in dataset]
    if "images" not in dataset:
        raise TypeError("each dataset must be a parsed COCO file or a list of records")
    keys = {category["id"]: category[merge_key] for category in dataset.get("categories", ())}
    by_image: dict[Hashable, set[Hashable]] = {image["id"]: set() for image in dataset["images"]}
    for annotation in dataset.get("annotations", ()):
        image_id, category_id = annotation["image_id"], annotation["category_id"]
        if image_id not in by_image or category_id not in keys:
            raise ValueError(
                f"annotation {annotation.get('id')!r} refers to image {image_id!r} and "
                f"category {category_id!r}, and the dataset does not declare both"
            )
        by_image[image_id].add(keys[category_id])
    return [by_image[image["id"]] for image in dataset["images"]]
