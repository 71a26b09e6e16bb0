"""Unused licences are pruned, by a key that images do not have."""

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/keeps-annotations"
SAYS = "KeyError"


def write_filtered_json(source, keep):
    coco = filtered(source, keep)
    coco["licenses"] = [
        entry
        for entry in coco["licenses"]
        if any(image["license_id"] == entry["id"] for image in coco["images"])
    ]
    return saved(coco)
