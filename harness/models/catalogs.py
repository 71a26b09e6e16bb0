"""Load a pipeline's COCO files as a trainer does: through detectron2's global catalogs."""

from __future__ import annotations

import contextlib
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog, get_detection_dataset_dicts
from detectron2.data.datasets import register_coco_instances

from pipecert.harness.errors import Violation
from pipecert.harness.models.noise import silence_libraries
from pipecert.harness.painting import Record

silence_libraries()


def write_coco(coco: Any, path: Path) -> Path:
    """Write a COCO dict as JSON. numpy's numbers and arrays count as plain ones."""
    try:
        path.write_text(json.dumps(coco, default=_plain), encoding="utf-8")
    except (TypeError, ValueError) as error:
        raise Violation(
            f"the merged dataset cannot be written as a COCO file: {error}",
            cause="it holds something other than dicts, lists, text and numbers.",
        ) from None
    return path


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray) or hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, bytes):  # pycocotools gives RLE counts so.
        return value.decode("ascii")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Path):
        return str(value)
    raise TypeError(f"it holds a {type(value).__name__}")


@contextlib.contextmanager
def registered(files: Sequence[Path]) -> Iterator[list[str]]:
    """Register `files` under fresh names, and leave the catalogs as they were afterwards."""
    names = [f"pipecert_{uuid.uuid4().hex}" for _ in files]
    try:
        for name, file in zip(names, files, strict=True):
            register_coco_instances(name, {}, str(file), "")
        yield names
    finally:
        for name in names:
            DatasetCatalog.pop(name, None)
            MetadataCatalog.pop(name, None)


def load_together(files: Sequence[Path], hook: str) -> tuple[list[str], list[Record]]:
    """The class names and all records of `hook`'s files, listed in one `DATASETS.TRAIN`."""
    with registered(files) as names:
        try:
            records = get_detection_dataset_dicts(names, filter_empty=False)
        except Exception as error:
            lists = [MetadataCatalog.get(name).get("thing_classes") for name in names]
            if None not in lists and any(classes != lists[0] for classes in lists):
                raise _different_classes(lists) from None
            said = f"{type(error).__name__}: {error}"
            for name, file in zip(names, files, strict=True):
                said = said.replace(name, file.name).replace(str(file), file.name)
            raise Violation(
                f"detectron2 cannot load the output of {hook}: {said}",
                cause="an id is repeated or dangles, or a key that detectron2 reads is missing.",
            ) from None
        return list(MetadataCatalog.get(names[0]).thing_classes), records


def _different_classes(lists: Sequence[list[str]]) -> Violation:
    other = next(classes for classes in lists if classes != lists[0])
    return Violation(
        "detectron2 refuses to train on the filtered files together: "
        f"one has thing_classes {lists[0]} and another has {other}",
        cause="each file's class list depends on its source, and not on `keep` alone.",
        trait="shared_label_space=False",
    )
