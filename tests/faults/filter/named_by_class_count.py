"""The file is cached under the number of classes."""

import json

from tests.correct.filter.sorted_in_a_new_file import filtered

CAUGHT_BY = "filter/independent-calls"
SAYS = "stale result"


def write_filtered_json(source, keep, workdir):
    target = workdir / f"{hash(source.read_text())}_{len(keep)}.json"
    if not target.exists():
        target.write_text(json.dumps(filtered(source, keep)))
    return target
