"""supervision's DetectionDataset: `from_coco`, `merge`, `as_coco`."""

import json
import tempfile
from pathlib import Path

from PIL import Image
from supervision import DetectionDataset

import pipecert

traits = pipecert.Traits(drops_keypoints=True)


def merge_datasets(datasets, workdir):
    loaded = []
    for number, coco in enumerate(datasets):
        folder = Path(tempfile.mkdtemp(dir=workdir))
        # It refuses two images of one name.
        images = [{**each, "file_name": f"{number}_{each['file_name']}"} for each in coco["images"]]
        (folder / "coco.json").write_text(json.dumps({**coco, "images": images}))
        for image in images:
            Image.new("RGB", (image["width"], image["height"])).save(folder / image["file_name"])
        loaded.append(DetectionDataset.from_coco(str(folder), str(folder / "coco.json")))
    DetectionDataset.merge(loaded).as_coco(annotations_path=str(workdir / "merged.json"))
    return json.loads((workdir / "merged.json").read_text())
