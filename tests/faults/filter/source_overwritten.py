"""The source is filtered in place."""

import json

from tests.correct.filter.sorted_in_a_new_file import filtered

CAUGHT_BY = "filter/inputs-unchanged"
SAYS = "source file was changed"


def write_filtered_json(source, keep):
    source.write_text(json.dumps(filtered(source, keep)))
    return source
