"""Classes are dropped and their annotations stay."""

import json

from tests.correct.filter.sorted_in_a_new_file import saved

CAUGHT_BY = "filter/sound-ids"
SAYS = "has category_id"


def write_filtered_json(source, keep):
    coco = json.loads(source.read_text())
    return saved({**coco, "categories": [c for c in coco["categories"] if c["name"] in keep]})
