"""datumaro's union merge, exported with the default options."""

import json
import tempfile
from pathlib import Path

from datumaro import Dataset, HLOps

import pipecert

traits = pipecert.Traits(refuses_repeated_names=True)


def merge_datasets(datasets, workdir):
    folder = Path(tempfile.mkdtemp(dir=workdir))
    loaded = []
    for number, coco in enumerate(datasets):
        path = folder / str(number) / "annotations" / "instances_train.json"
        path.parent.mkdir(parents=True)
        (folder / str(number) / "images" / "train").mkdir(parents=True)
        path.write_text(json.dumps(coco))
        loaded.append(Dataset.import_from(str(path), "coco_instances"))
    HLOps.merge(*loaded, merge_policy="union").export(str(folder), "coco_instances")
    return json.loads((folder / "annotations" / "instances_train.json").read_text())
