"""A file lists only the kept classes that its source has."""

import json

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/one-label-space"
SAYS = "shared_label_space=False"


def write_filtered_json(source, keep):
    own = {category["name"] for category in json.loads(source.read_text())["categories"]}
    return saved(filtered(source, own.intersection(keep)))
