"""Annotations are rebuilt from their boxes, and the crowd flag is a constant."""

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/keeps-crowds"
SAYS = "came back with another 'iscrowd'"


def write_filtered_json(source, keep):
    coco = filtered(source, keep)
    boxes = [{**each, "segmentation": [], "iscrowd": 0} for each in coco["annotations"]]
    return saved({**coco, "annotations": boxes})
