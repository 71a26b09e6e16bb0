"""The key `segmentation` is taken for a mask, even when it is empty."""

CAUGHT_BY = "records/keeps-trainable"
SAYS = "does not meet mask_on"


def keep_record(record, mask_on):
    annotations = record["annotations"]
    has_mask = any("segmentation" in annotation for annotation in annotations)
    return any(not annotation["iscrowd"] for annotation in annotations) and (
        has_mask or not mask_on
    )
