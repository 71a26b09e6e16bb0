"""Keypoints that are labelled but hidden are not counted."""

CAUGHT_BY = "records/keeps-trainable"
SAYS = "meets min_keypoints"


def keep_record(record, min_keypoints):
    annotations = record["annotations"]
    visible = sum(one.get("keypoints", [])[2::3].count(2) for one in annotations)
    return any(not annotation["iscrowd"] for annotation in annotations) and visible >= min_keypoints
