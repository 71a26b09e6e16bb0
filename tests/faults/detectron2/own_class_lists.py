"""Each filtered file lists only the classes that its source has."""

import json

CAUGHT_BY = "detectron2/filtered-labels"
SAYS = "detectron2 refuses to train on the filtered files together"


def write_filtered_json(source, keep):
    coco = json.loads(source.read_text())
    kept = {c["id"] for c in coco["categories"] if c["name"] in keep}
    coco["categories"] = [c for c in coco["categories"] if c["id"] in kept]
    coco["annotations"] = [a for a in coco["annotations"] if a["category_id"] in kept]
    target = source.with_suffix(".filtered")
    target.write_text(json.dumps(coco))
    return target
