"""The largest kept id is taken, also where there is none."""

import json

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/sound-ids"
SAYS = "raised ValueError"


def write_filtered_json(source, keep):
    own = json.loads(source.read_text())["categories"]
    highest = max(category["id"] for category in own if category["name"] in keep)
    return saved({**filtered(source, keep), "info": {"highest": highest}})
