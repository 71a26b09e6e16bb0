"""Crashes where nothing matches, which must not hide that a dropped class returns."""

import json

from tests.faults.filter.dropped_class_returns import write_filtered_json as write

CAUGHT_BY = "filter/keeps-class"
SAYS = "annotation 2 was 'car' and should be gone, but came back as 'dog'"


def write_filtered_json(source, keep):
    if not any(each["name"] in keep for each in json.loads(source.read_text())["categories"]):
        raise ValueError("no class matches")
    return write(source, keep)
