"""Reads `is_crowd`, as DensePose does, so crowds pass for objects."""

CAUGHT_BY = "records/keeps-trainable"
SAYS = "no annotation that is not a crowd"


def keep_record(record):
    return any(not annotation.get("is_crowd") for annotation in record["annotations"])
