"""Merge parsed COCO datasets in memory. For files, see `pipecert.reference_impl.coco`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pipecert.reference_impl.copying import copied
from pipecert.reference_impl.labels import (
    IMAGE_CATEGORY_LISTS,
    CategoryMaps,
    LabelSpace,
    MergedNamesWarning,
    MergeKey,
    Whitelists,
    build_label_space,
)
from pipecert.reference_impl.suggestions import nearest

__all__ = ["merge_coco"]

Coco = Mapping[str, Any]

# What a merge writes anew. A source's own would be stale.
REWRITTEN_FIELDS = {"images", "annotations", "categories", "class_lists", "source_category_ids"}


def merge_coco(
    datasets: Sequence[Coco],
    *,
    merge_key: MergeKey = "name",
    whitelists: Whitelists | None = None,
    category_maps: CategoryMaps | None = None,
    keep: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Return one dataset that shares nothing with the inputs. Every kind of id counts from 1.

    The options are those of `build_label_space`. The result also holds, for each source,
    `class_lists` (the names by label) and `source_category_ids` (its own id by label, or None).
    """
    for source, dataset in enumerate(datasets):
        lists = [key for key, value in dataset.items() if isinstance(value, list)]
        for section in ("images", "annotations", "categories"):
            if section not in dataset and (problem := misspelt_section(section, lists)):
                raise ValueError(f"dataset {source} {problem}")
    space = build_label_space(
        [dataset.get("categories", []) for dataset in datasets],
        merge_key=merge_key,
        whitelists=whitelists,
        category_maps=category_maps,
        keep=keep,
    )
    for message in space.merge_warnings() + space.slips:
        warnings.warn(message, MergedNamesWarning, stacklevel=2)
    licenses = LicenseTable()
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for source, dataset in enumerate(datasets):
        image_ids = _add_images(images, dataset, source, space, licenses)
        _add_annotations(annotations, dataset, source, space, image_ids)
    merged = {
        **merge_fields(datasets, licenses),
        "images": images,
        "annotations": annotations,
        "categories": space.categories,
        "class_lists": [list(space.names) for _ in datasets],
        "source_category_ids": [space.source_ids(source) for source in range(len(datasets))],
    }
    return {key: copied(value) for key, value in merged.items()}


def misspelt_section(section: str, other_lists: Iterable[str]) -> str | None:
    """A missing list counts as empty, but not beside a key that was likely meant for it."""
    guess = nearest(section, map(str, other_lists), cutoff=0.8)
    return guess and f"has the key {guess!r} and no {section!r}; rename it"


class LicenseTable:
    """The licences of several sources, so that each image still points at its own."""

    def __init__(self) -> None:
        self.entries: list[Any] = []

    def add(self, table: Any) -> dict[int | str, int | str]:
        """Take in one source's `licenses`, and return the ids that had to change."""
        changed = {}
        for entry in table if isinstance(table, list) else []:
            if entry in self.entries:
                continue
            if isinstance(entry, dict) and isinstance(entry.get("id"), int | str):
                placed = self._place(entry)
                if placed != entry["id"]:
                    changed[entry["id"]] = placed
            else:
                self.entries.append(entry)
        return changed

    def _place(self, entry: dict[str, Any]) -> int | str:
        known = [other for other in self.entries if isinstance(other, dict) and "id" in other]
        ids: list[int | str] = [other["id"] for other in known]
        id_: int | str = entry["id"]
        for used, other in zip(ids, known, strict=True):
            if {**other, "id": id_} == entry:
                return used
        if id_ in ids:
            id_ = 1 + max((used for used in ids if isinstance(used, int)), default=0)
        self.entries.append({**entry, "id": id_})
        return id_


def merge_fields(sources: Sequence[Coco], licenses: LicenseTable) -> dict[str, Any]:
    """The other top-level fields. The first source's win, and the rest go to `source_fields`."""
    fields: dict[str, Any] = {}
    displaced: list[dict[str, Any]] = [{} for _ in sources]
    for index, source in enumerate(sources):
        for key, value in source.items():
            if key == "licenses" and isinstance(value, list):
                licenses.add(value)
                fields[key] = licenses.entries
            elif key not in REWRITTEN_FIELDS and fields.setdefault(key, value) != value:
                displaced[index][key] = value
    if any(displaced):
        if "source_fields" in fields:
            displaced[0]["source_fields"] = fields["source_fields"]
        fields["source_fields"] = displaced
    # Some releases of pycocotools cannot score a dataset that has no `info`.
    return {"info": {}, **fields}


def _add_images(
    images: list[dict[str, Any]],
    dataset: Coco,
    source: int,
    space: LabelSpace,
    licenses: LicenseTable,
) -> dict[Any, int]:
    license_ids = licenses.add(dataset.get("licenses"))
    image_ids: dict[Any, int] = {}
    for image in dataset["images"]:
        if image["id"] in image_ids:
            raise ValueError(f"dataset {source} has two images with the id {image['id']!r}")
        image_ids[image["id"]] = len(images) + 1
        record = {**image, "id": len(images) + 1}
        for field in IMAGE_CATEGORY_LISTS:
            if isinstance(record.get(field), list):
                record[field] = space.relabel_list(source, field, record[field])
        if isinstance(record.get("license"), int | str):
            record["license"] = license_ids.get(record["license"], record["license"])
        images.append(record)
    return image_ids


def _add_annotations(
    annotations: list[dict[str, Any]],
    dataset: Coco,
    source: int,
    space: LabelSpace,
    image_ids: Mapping[Any, int],
) -> None:
    declared = {category["id"] for category in dataset.get("categories", [])}
    for position, annotation in enumerate(dataset.get("annotations", [])):
        for field, known in (("image_id", image_ids), ("category_id", declared)):
            if annotation[field] not in known:
                raise ValueError(
                    f"annotations[{position}] of dataset {source} has the {field} "
                    f"{annotation[field]!r}, which the dataset does not declare"
                )
        label = space.to_label[source].get(annotation["category_id"])
        if label is not None:
            # Ids start at 1, since pycocotools takes a match with annotation 0 for a miss.
            ids = {"id": len(annotations) + 1, "image_id": image_ids[annotation["image_id"]]}
            annotations.append({**annotation, **ids, "category_id": label + 1})
