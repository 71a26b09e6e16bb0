"""Simpler variants of COCO datasets, boldest first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from pipecert.harness.coco.building import Coco

T = TypeVar("T")


def shorter(items: Sequence[T], least: int = 0) -> Iterator[list[T]]:
    """`items` without each half, then each quarter, and so on down to each single item."""
    step = len(items)
    while step:
        if len(items) - step >= least:
            for start in range(0, len(items), step):
                yield [*items[:start], *items[start + step :]]
        step //= 2


def each_varied(items: Sequence[T], vary: Callable[[T], Iterator[T]]) -> Iterator[list[T]]:
    """`items` with one of them replaced by a variant."""
    for index, item in enumerate(items):
        for variant in vary(item):
            yield [*items[:index], variant, *items[index + 1 :]]


def with_images(coco: Coco, images: list[Coco]) -> Coco:
    """`coco` cut down to these images and their annotations."""
    ids = {image["id"] for image in images}
    annotations = [a for a in coco["annotations"] if a["image_id"] in ids]
    return {**coco, "images": images, "annotations": annotations}


def smaller_datasets(coco: Coco, least_images: int = 0) -> Iterator[Coco]:
    for images in shorter(coco["images"], least_images):
        yield with_images(coco, images)
    for categories in shorter(coco["categories"], 1):
        ids = {category["id"] for category in categories}
        annotations = [a for a in coco["annotations"] if a["category_id"] in ids]
        yield {**coco, "categories": categories, "annotations": annotations}
    for annotations in shorter(coco["annotations"]):
        yield {**coco, "annotations": annotations}
    for section, reference in (("images", "image_id"), ("categories", "category_id")):
        new_id = {record["id"]: number for number, record in enumerate(coco[section], 1)}
        if any(old != new for old, new in new_id.items()):
            yield {
                **coco,
                section: [{**record, "id": new_id[record["id"]]} for record in coco[section]],
                "annotations": [
                    {**a, reference: new_id[a[reference]]} for a in coco["annotations"]
                ],
            }
    renumbered = [{**a, "id": number} for number, a in enumerate(coco["annotations"], 1)]
    if renumbered != coco["annotations"]:
        yield {**coco, "annotations": renumbered}
