"""Sorted classes numbered from 0, in a new temporary file each time."""

import json
import tempfile

import pipecert

traits = pipecert.Traits(ranks_share_files=True)


def filtered(source, keep):
    coco = json.loads(source.read_text())
    names = sorted(keep)
    label = {c["id"]: names.index(c["name"]) for c in coco["categories"] if c["name"] in names}
    kept = [a for a in coco["annotations"] if a["category_id"] in label]
    coco["annotations"] = [{**a, "category_id": label[a["category_id"]]} for a in kept]
    coco["categories"] = [{"id": index, "name": name} for index, name in enumerate(names)]
    return coco


def saved(coco):
    with tempfile.NamedTemporaryFile("w", suffix=".json", delete=False) as file:
        json.dump(coco, file)
    return file.name


def write_filtered_json(source, keep):
    return saved(filtered(source, keep))
