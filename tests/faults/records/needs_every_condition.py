"""All options that are on must hold, and not just one."""

CAUGHT_BY = "records/keeps-trainable"
SAYS = "was dropped"


def keep_record(record, min_keypoints, mask_on):
    annotations = record["annotations"]
    labelled = sum(flag > 0 for one in annotations for flag in one.get("keypoints", [])[2::3])
    if labelled < min_keypoints or (
        mask_on and not any(a.get("segmentation") for a in annotations)
    ):
        return False
    return any(not annotation["iscrowd"] for annotation in annotations)
