"""A missing class takes the next id after the kept ones, which a dropped class had."""

import json

from tests.correct.filter.sorted_in_a_new_file import saved

CAUGHT_BY = "filter/keeps-class"
SAYS = "should be gone, but came back as"


def write_filtered_json(source, keep):
    coco = json.loads(source.read_text())
    classes = [c for c in coco["categories"] if c["name"] in keep]
    for name in keep:
        if all(c["name"] != name for c in classes):
            classes.append({"id": max((c["id"] for c in classes), default=0) + 1, "name": name})
    ids = {c["id"] for c in classes}
    annotations = [a for a in coco["annotations"] if a["category_id"] in ids]
    return saved({**coco, "categories": classes, "annotations": annotations})
