"""Crowds are removed from the caller's record."""

CAUGHT_BY = "records/leaves-record"
SAYS = "the record was changed"


def keep_record(record):
    record["annotations"] = [one for one in record["annotations"] if not one["iscrowd"]]
    return bool(record["annotations"])
