"""`car` keeps `carpet` too."""

import json

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/only-kept-classes"
SAYS = "should not be listed"


def write_filtered_json(source, keep):
    own = {category["name"] for category in json.loads(source.read_text())["categories"]}
    return saved(filtered(source, {n for n in own if any(k in n for k in keep)}.union(keep)))
