"""Rejects a file in which two classes have one name, and says so in a trait."""

import json
from uuid import uuid4

import pipecert

traits = pipecert.Traits(refuses_repeated_names=True)


def write_filtered_json(source, keep, workdir):
    coco = json.loads(source.read_text())
    ids = {each["name"]: each["id"] for each in coco["categories"]}
    if len(ids) < len(coco["categories"]):
        raise ValueError("class names must be unique")
    labels = {ids[name]: label for label, name in enumerate(keep) if name in ids}
    kept = [each for each in coco["annotations"] if each["category_id"] in labels]
    coco["annotations"] = [{**each, "category_id": labels[each["category_id"]]} for each in kept]
    coco["categories"] = [{"id": label, "name": name} for label, name in enumerate(keep)]
    target = workdir / f"{uuid4()}.json"
    target.write_text(json.dumps(coco))
    return target
