"""Wrong on purpose: each filtered file lists only the kept classes that its source has.

With A = {1 person, 2 exo} and B = {1 person}, the two files hold different class lists. detectron2
refuses them, or a weighted sampler trains on them silently. d2go's pull request 653 met this.

    ./run pytest --pipeline=examples/founding/two_label_spaces.py --pipecert-suites=filter

The fix is to list every kept class in every file: `names = list(keep)`.
"""

import json
import tempfile
from pathlib import Path

CAUGHT_BY = "filter/one-label-space"
SAYS = "which is not one label space"


def write_filtered_json(source, keep, workdir):
    coco = json.loads(source.read_text())
    present = {category["name"] for category in coco["categories"]}
    names = [name for name in keep if name in present]
    new_id = {c["id"]: names.index(c["name"]) + 1 for c in coco["categories"] if c["name"] in names}
    kept = [a for a in coco["annotations"] if a["category_id"] in new_id]
    coco["annotations"] = [{**a, "category_id": new_id[a["category_id"]]} for a in kept]
    coco["categories"] = [{"id": i, "name": name} for i, name in enumerate(names, 1)]
    with tempfile.NamedTemporaryFile("w", dir=workdir, suffix=".json", delete=False) as file:
        json.dump(coco, file)
    return Path(file.name)
