"""Every call writes the same file."""

import json

from tests.correct.filter.sorted_in_a_new_file import filtered

CAUGHT_BY = "filter/independent-calls"
SAYS = "overwrote or deleted"


def write_filtered_json(source, keep, workdir):
    target = workdir / f"{source.stem}_filtered.json"
    target.write_text(json.dumps(filtered(source, keep)))
    return target
