"""Take COCO datasets through the pipeline's file hook and detectron2's reader, to records."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import NoEvidence
from pipecert.harness.coco.building import Coco
from pipecert.harness.coco.cases import MergeCase
from pipecert.harness.coco.outputs import merged, new_source
from pipecert.harness.images.cases import with_targets_of
from pipecert.harness.images.painting import Record
from pipecert.harness.models import catalogs, pixels
from pipecert.harness.models.feed_cases import MOST_IMAGES, FeedCase

Objects = list[tuple[str, list[float]]]  # The class name and the XYWH box of each.


class TrainingSet:
    """The first few images that a trainer would train on, with their pixels on disk.

    Stand-ins are painted from the source, one colour per class name, so a label that the pipeline
    got wrong disagrees with the pixels. `objects[i]` is what the source of `records[i]` holds.
    """

    def __init__(self, run: Run, case: FeedCase) -> None:
        datasets = [catalogs.without_refused(dataset) for dataset in case.datasets]
        files = [path for path, coco in _files(run, case, datasets) if catalogs.is_loadable(coco)]
        self.class_names, loaded = catalogs.load_together(files, case.file_hook or "the source")
        usable = [r for r in loaded if any(not a.get("iscrowd") for a in r["annotations"])]
        if not usable:
            raise NoEvidence("no image is left with an object to train on")
        names = sorted({c["name"] for d in datasets for c in d["categories"]} | {*self.class_names})
        self.records: list[Record] = []
        self.objects: list[Objects] = []
        folder = run.new_folder()
        for number, record in enumerate(usable[:MOST_IMAGES], 1):
            real, objects = self._source_of(record, datasets, case.image_files)
            shown = pixels.with_real_image(record, real) if case.grey is None else None
            coloured = [(names.index(name), box) for name, box in objects]
            path = folder / f"{number}.png"
            shown = shown or pixels.with_stand_in(record, coloured, path, case.grey)
            if case.is_real and case.mapping_hook:
                pairs = record["annotations"], shown["annotations"]
                shown["annotations"] = list(map(with_targets_of, *pairs))
            self.records.append({**shown, "image_id": number})
            self.objects.append(objects)

    def number_of(self, item: Record) -> int | None:
        """The index of the record that a model input names, by its id or its file."""
        for number, record in enumerate(self.records):
            if any(item.get(key) == record[key] for key in ("image_id", "file_name")):
                return number
        return None

    def _source_of(
        self, record: Record, datasets: Sequence[Coco], image_files: Sequence[Any]
    ) -> tuple[Path | None, Objects]:
        """The file and objects of the image that holds these boxes. Ids and names may move."""
        own = [(self.class_names[a["category_id"]], a["bbox"]) for a in record["annotations"]]
        stem = Path(record["file_name"]).stem
        candidates = [
            (index, image)
            for index, dataset in enumerate(datasets)
            for image in dataset["images"]
            if (image["width"], image["height"]) == (record["width"], record["height"])
        ]
        for index, image in sorted(candidates, key=lambda c: Path(c[1]["file_name"]).stem != stem):
            names = {c["id"]: c["name"] for c in datasets[index]["categories"]}
            held = [a for a in datasets[index]["annotations"] if a["image_id"] == image["id"]]
            boxes = np.array([a["bbox"] for a in held]).reshape(-1, 4)
            if all(np.isclose(boxes, box, atol=0.01).all(axis=1).any() for _, box in own):
                file = dict(image_files[index] if index < len(image_files) else ()).get(image["id"])
                return file and Path(file), [(names[a["category_id"]], a["bbox"]) for a in held]
        return None, own


def _files(run: Run, case: FeedCase, datasets: list[Coco]) -> list[tuple[Path, Coco]]:
    """Without a merge or a shared label space, only the first dataset with objects is used."""
    sources = [dataset for dataset in datasets if dataset["annotations"]]
    if case.file_hook == "write_filtered_json":
        most = None if run.traits.shared_label_space else 1
        return catalogs.filtered_files(run, sources[:most], case.keep)
    outputs = [merged(run, MergeCase(datasets))] if case.file_hook else sources[:1]
    return [(new_source(run, coco), coco) for coco in outputs]
