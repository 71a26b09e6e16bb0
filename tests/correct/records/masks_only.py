"""Knows one option, and answers with whatever is truthy."""


def keep_record(record, mask_on):
    objects = [one for one in record["annotations"] if not one["iscrowd"]]
    return objects and (not mask_on or [a for a in record["annotations"] if a.get("segmentation")])
