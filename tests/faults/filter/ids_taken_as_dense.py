"""An annotation's class is looked up at position id - 1."""

import json

from tests.correct.filter.sorted_in_a_new_file import saved

CAUGHT_BY = "filter/keeps-class"
SAYS = "came back as"


def write_filtered_json(source, keep):
    coco = json.loads(source.read_text())
    classes = coco["categories"]
    names = [classes[(a["category_id"] - 1) % len(classes)]["name"] for a in coco["annotations"]]
    pairs = zip(coco["annotations"], names, strict=True)
    annotations = [{**a, "category_id": keep.index(name)} for a, name in pairs if name in keep]
    categories = [{"id": index, "name": name} for index, name in enumerate(keep)]
    return saved({**coco, "categories": categories, "annotations": annotations})
