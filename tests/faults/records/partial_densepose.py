"""Points without their U, V or vertices pass for DensePose."""

CAUGHT_BY = "records/keeps-trainable"
SAYS = "does not meet densepose_on"


def keep_record(record, densepose_on):
    annotations = record["annotations"]
    has_points = any("dp_x" in annotation for annotation in annotations)
    return any(not annotation["iscrowd"] for annotation in annotations) and (
        has_points or not densepose_on
    )
