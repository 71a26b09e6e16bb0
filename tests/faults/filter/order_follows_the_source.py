"""The source's own classes come first, and the missing ones after them."""

import json

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/one-label-space"
SAYS = "order of the classes"


def write_filtered_json(source, keep):
    coco = filtered(source, keep)
    own = [c["name"] for c in json.loads(source.read_text())["categories"] if c["name"] in keep]
    order = list(dict.fromkeys(own + keep))
    new_id = {c["id"]: order.index(c["name"]) for c in coco["categories"]}
    coco["categories"] = [{"id": index, "name": name} for index, name in enumerate(order)]
    coco["annotations"] = [
        {**a, "category_id": new_id[a["category_id"]]} for a in coco["annotations"]
    ]
    return saved(coco)
