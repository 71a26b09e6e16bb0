"""`if label` loses the annotations of class 0."""

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/keeps-annotations"
SAYS = "is lost"


def write_filtered_json(source, keep):
    coco = filtered(source, keep)
    return saved({**coco, "annotations": [a for a in coco["annotations"] if a["category_id"]]})
