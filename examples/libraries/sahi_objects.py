"""sahi's `Coco` class, filtered with `update_categories`."""

import tempfile
from pathlib import Path

from sahi.utils.coco import Coco
from sahi.utils.file import save_json


def write_filtered_json(source, keep, workdir):
    coco = Coco.from_coco_dict_or_path(str(source))
    coco.update_categories({name: number for number, name in enumerate(keep, 1)})
    target = Path(tempfile.mkdtemp(dir=workdir), "filtered.json")
    save_json(coco.json, str(target))
    return target
