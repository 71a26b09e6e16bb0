"""supervision's DetectionDataset: `from_coco`, `merge`, `as_coco`."""

import json
import tempfile
from pathlib import Path

from PIL import Image
from supervision import DetectionDataset


def merge_datasets(datasets, workdir):
    loaded = []
    for coco in datasets:
        folder = Path(tempfile.mkdtemp(dir=workdir))
        (folder / "coco.json").write_text(json.dumps(coco))
        for image in coco["images"]:
            Image.new("RGB", (image["width"], image["height"])).save(folder / image["file_name"])
        loaded.append(DetectionDataset.from_coco(str(folder), str(folder / "coco.json")))
    DetectionDataset.merge(loaded).as_coco(annotations_path=str(workdir / "merged.json"))
    return json.loads((workdir / "merged.json").read_text())
