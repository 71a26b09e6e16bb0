"""Crowd annotations are left out."""

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/keeps-annotations"
SAYS = "crowd annotations are dropped"


def write_filtered_json(source, keep):
    coco = filtered(source, keep)
    return saved({**coco, "annotations": [a for a in coco["annotations"] if not a["iscrowd"]]})
