"""One dataset's records, with its own category ids, kept as bytes until they are asked for.

Python objects are copied into each forked worker as soon as it reads them. Bytes stay shared.
"""

from __future__ import annotations

import json
import os
import pickle
from array import array
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

import msgspec
import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.structures import BoxMode
from detectron2.utils.file_io import PathManager
from pycocotools import mask as coco_masks

from pipecert.reference_impl.coco import CocoError
from pipecert.reference_impl.coco.dataset import Dataset
from pipecert.reference_impl.coco.files import StrPath
from pipecert.reference_impl.coco.reader import CocoReader
from pipecert.reference_impl.coco.records import encode
from pipecert.reference_impl.config import ConfigError
from pipecert.reference_impl.labels import Key, build_label_space
from pipecert.reference_impl.suggestions import unknown_name

Annotation = dict[str, Any]


class Source(Protocol):
    """`names` maps category ids to names. Whatever is returned is the caller's to change."""

    names: dict[Key, str]

    def __len__(self) -> int: ...

    def record(self, row: int) -> dict[str, Any]: ...

    def annotations(self, row: int) -> Iterable[Annotation]:
        """May parse each one only when it is reached."""

    def category_ids(self, row: int) -> Iterable[Key]: ...


def from_catalog(name: str) -> Source:
    if name not in DatasetCatalog:
        raise ConfigError(unknown_name("dataset", name, sorted(DatasetCatalog.list()), most=10))
    metadata = MetadataCatalog.get(name)
    load = next(function for key, function in DatasetCatalog.items() if key == name)
    origin = getattr(load, "__module__", ""), getattr(load, "__qualname__", "").partition(".")[0]
    if origin != ("detectron2.data.datasets.coco", "register_coco_instances"):
        return _Listed(name, DatasetCatalog.get(name), metadata)
    # Known to be nothing but the file, which we read faster. The metadata is set as it would be.
    source = CocoFile(metadata.json_file, metadata.image_root)
    if metadata.get("thing_classes") is None:
        metadata.thing_classes = list(source.names.values())
    if metadata.get("thing_dataset_id_to_contiguous_id") is None:
        metadata.thing_dataset_id_to_contiguous_id = {id_: i for i, id_ in enumerate(source.names)}
    return source


class _Packed:
    def __init__(self) -> None:
        self._bytes = bytearray()
        self._ends = array("q", [0])

    def __len__(self) -> int:
        return len(self._ends) - 1

    def append(self, item: bytes) -> None:
        self._bytes += item
        self._ends.append(len(self._bytes))

    def __getitem__(self, index: int) -> bytearray:
        return self._bytes[self._ends[index] : self._ends[index + 1]]


class CocoFile:
    """Gives the records that detectron2's `load_coco_json` does, and keeps any further keys."""

    def __init__(self, json_file: StrPath, image_root: StrPath) -> None:
        self._path = path = os.fspath(json_file)
        self._root = os.fspath(image_root)
        self._images, self._annotations = _Packed(), _Packed()
        rows: dict[Key, int] = {}
        owners, labels = array("q"), array("q")
        with CocoReader(PathManager.get_local_path(path) if "://" in path else path) as reader:
            dataset = Dataset(reader, 0)
            space = build_label_space([reader.categories], merge_key="id")
            for batch in dataset.images(space, None, None):
                for image in batch:
                    rows[image.id] = len(rows)
                    self._images.append(encode([image]))
            for batch in dataset.annotations(space, drop_dangling=False):
                for annotation in batch:
                    owners.append(rows[annotation.image_id])
                    labels.append(annotation.category_id - 1)
                    self._annotations.append(encode([annotation]))
            reader.finish()
        self._ids = list(space.to_source_id[0].values())
        self.names = dict(zip(self._ids, space.names, strict=True))
        order = np.argsort(owners, kind="stable")
        self._order = array("q", order.tolist())
        self._labels = array("q", np.array(labels, dtype=np.int64)[order].tolist())
        starts = np.searchsorted(np.array(owners)[order], np.arange(len(rows) + 1))
        self._starts = array("q", starts.tolist())

    def __len__(self) -> int:
        return len(self._images)

    def record(self, row: int) -> dict[str, Any]:
        image = _parsed(self._images[row])
        if not isinstance(image.get("file_name"), str):
            raise CocoError(f"{self._path}: the image {image['id']!r} has no file_name")
        return {
            "file_name": os.path.join(self._root, image["file_name"]),  # noqa: PTH118 - or a URL
            **{key: image[key] for key in ("height", "width") if image.get(key)},
            "image_id": image["id"],
            "annotations": list(self.annotations(row)),
        }

    def annotations(self, row: int) -> Iterator[Annotation]:
        for place in range(self._starts[row], self._starts[row + 1]):
            annotation = _parsed(self._annotations[self._order[place]])
            annotation["category_id"] = self._ids[self._labels[place]]
            box = annotation.get("bbox")
            if not isinstance(box, list) or len(box) != 4:
                raise CocoError(
                    f"{self._path}: an annotation of the image {annotation['image_id']!r} has "
                    f"the bbox {box!r:.60}, not [x, y, width, height]"
                )
            yield _as_detectron2(annotation)

    def category_ids(self, row: int) -> list[Key]:
        labels = self._labels[self._starts[row] : self._starts[row + 1]]
        return [self._ids[label] for label in labels]


def _parsed(text: bytearray) -> dict[str, Any]:
    try:
        (value,) = msgspec.json.decode(text)
    except msgspec.DecodeError:  # NaN, which Python writes and reads.
        (value,) = json.loads(text)
    return value  # type: ignore[no-any-return]


def _as_detectron2(annotation: Annotation) -> Annotation:
    for key in ("id", "image_id", "area"):
        annotation.pop(key, None)
    annotation["bbox_mode"] = BoxMode.XYWH_ABS
    mask = annotation.pop("segmentation", None)
    if isinstance(mask, list):
        mask = [p for p in mask if isinstance(p, list) and len(p) >= 6 and len(p) % 2 == 0]
    elif mask and isinstance(mask["counts"], list):
        mask = coco_masks.frPyObjects(mask, *mask["size"])
    if mask:
        annotation["segmentation"] = mask
    if keypoints := annotation.pop("keypoints", None):
        # COCO counts whole pixels, and detectron2 measures from the corner of the image.
        annotation["keypoints"] = [v if i % 3 == 2 else v + 0.5 for i, v in enumerate(keypoints)]
    return annotation


class _Listed:
    """Records from any function in detectron2's catalog, which are left unchanged."""

    def __init__(self, name: str, records: Iterable[Mapping[str, Any]], metadata: Any) -> None:
        self._records = _Packed()
        used = set()
        for record in records:
            self._records.append(pickle.dumps(record, pickle.HIGHEST_PROTOCOL))
            used.update([annotation["category_id"] for annotation in record.get("annotations", ())])
        self.names, self._ids = _classes(metadata)
        if unknown := used - self._ids.keys():
            raise ConfigError(
                f"the dataset {name!r} has annotations of class {min(unknown, key=str)!r}, but its "
                f"metadata has {len(self.names)} classes in `thing_classes` or `categories`"
            )

    def __len__(self) -> int:
        return len(self._records)

    def record(self, row: int) -> dict[str, Any]:
        record: dict[str, Any] = pickle.loads(self._records[row])
        if "annotations" in record:  # One dict may be listed twice, and must be relabelled once.
            given = record["annotations"]
            record["annotations"] = [
                {**a, "category_id": self._ids[a["category_id"]]} for a in given
            ]
        return record

    def annotations(self, row: int) -> list[Annotation]:
        return list(self.record(row).get("annotations", ()))

    def category_ids(self, row: int) -> list[Key]:
        return [annotation["category_id"] for annotation in self.annotations(row)]


def _classes(metadata: Any) -> tuple[dict[Key, str], dict[Any, Key]]:
    """The names by category id, and the category id of each number that records may hold."""
    if isinstance(declared := metadata.get("categories"), Mapping):  # DensePose keeps the ids.
        return dict(declared), {id_: id_ for id_ in declared}
    names = metadata.get("thing_classes") or ()
    to_label = metadata.get("thing_dataset_id_to_contiguous_id") or {}
    ids = {label: id_ for id_, label in reversed(to_label.items())}
    if ids.keys() != set(range(len(names))):
        ids = {label: label for label in range(len(names))}
    return {ids[label]: name for label, name in enumerate(names)}, ids
